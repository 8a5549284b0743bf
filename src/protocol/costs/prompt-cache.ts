// Simulates a provider's prompt cache in its steady state: nothing expires, and tokens are not rounded to blocks.

import { findClockText } from '../prompt/clock-text.ts'
import { countSharedCharacters, findWordStart } from '../prompt/shared-text.ts'
import { isLongLifetime } from './cache-rules.ts'
import { estimateTextTokens } from './estimate-tokens.ts'
import { type PromptBlock, type PromptLayout, type ReadPrompt, withRole } from './read-prompt.ts'

/** Where a prompt first differs from the earlier prompts that it was matched against. */
export interface Difference extends Pick<PromptBlock, 'part' | 'label'> {
  kind: 'content' | 'clock' | 'order'
  /** The tokens before that point. */
  atTokens: number
}

export interface CacheMatch {
  /** How many of the prompt's first tokens can be reused. */
  tokens: number
  /** Absent when the prompt only repeats or continues an earlier one. */
  difference?: Difference
}

/** What a call can reuse from earlier calls of its `own` run, and what is `shared` by all runs. */
interface CacheMatches {
  own?: CacheMatch
  shared?: CacheMatch
}

const MILLISECOND_CLOCK = /^(\d\d?:\d\d:\d\d[.,]\d{3}|\d{13})/

/** A block of a stored prompt. Its children are the blocks that have followed it, sorted by their text. */
interface Node {
  block: PromptBlock
  children: Node[]
  /** Where the text shows the current time. Nothing from there on can be reused. */
  clockAt?: number
  /** A breakpoint wrote a cache entry that ends with this block. */
  isEntry?: boolean
  /** A stored prompt ended with this block. */
  isEnd?: boolean
}

function findPosition(nodes: Node[], text: string): number {
  let [low, high] = [0, nodes.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if ((nodes[middle] as Node).block.text < text) low = middle + 1
    else high = middle
  }
  return low
}

/** How a prompt differs from a stored block, given that all its blocks before `index` are equal to stored ones. */
function findDifference({ blocks, rules }: ReadPrompt, index: number, { block: stored, clockAt }: Node): Difference {
  const block = blocks[index] as PromptBlock
  const shared = countSharedCharacters(block.text, stored.text)
  const end = findWordStart(block.text, Math.min(shared, clockAt ?? shared))
  const inBlock = Math.min(estimateTextTokens(block.text.slice(0, end)), block.tokens - 1, stored.tokens - 1)
  // Where a prefix cache's order of tools and system prompt is unknown, the one that changed is taken to come first.
  const isFirst = rules.mode === 'prefix' && (block.part === 'system' || stored.part === 'system')
  const before = blocks.slice(0, index).filter(({ part }) => !isFirst || part === 'system')

  const isMoved = block.part === 'tools' && blocks.slice(index + 1).some(({ text }) => text === stored.text)
  const isClock = clockAt !== undefined && end <= clockAt && !/\s\S+\s\S+\s/.test(block.text.slice(end, clockAt))
  // When one prompt has more tools than the other, the tools are what differs.
  const { part, label } = stored.part === 'tools' && block.part !== 'tools' ? stored : block
  return {
    part,
    label,
    kind: isClock ? 'clock' : isMoved ? 'order' : 'content',
    atTokens: before.reduce((total, { tokens }) => total + tokens, block.isMedia ? 0 : Math.max(0, inBlock)),
  }
}

const findClock = ({ text, tokens, isMedia }: PromptBlock, now: Date | undefined) =>
  now && tokens > 0 && !isMedia ? findClockText(text, now) : undefined

/** The prompts that a provider has seen. A look-up takes time in proportion to its own prompt's length. */
export class PromptCache {
  #roots = new Map<string | null, Node[]>()
  #characters = 0
  #maxCharacters: number
  #now: Date | undefined

  /** The cache is emptied whenever it holds more than `maxCharacters`. */
  constructor(maxCharacters = Infinity) {
    this.#maxCharacters = maxCharacters
  }

  /** With `now`, text that shows that time will not match. Only a local server also keeps the `answer`. */
  store({ model, blocks, rules }: ReadPrompt, { answer, now }: { answer?: string; now?: Date } = {}): void {
    if (rules.mode === 'none') return
    this.#now = now
    if (this.#characters > this.#maxCharacters) [this.#roots, this.#characters] = [new Map(), 0]
    let nodes = this.#roots.get(model) ?? []
    this.#roots.set(model, nodes)
    // A local server's schema comes last, and is not part of what it caches.
    const kept = rules.family === 'local' ? blocks.filter(({ part }) => part !== 'schema') : [...blocks]
    const last = kept.length - 1
    if (answer && rules.family === 'local') {
      const text = withRole('assistant', answer)
      kept.push({ part: 'messages', label: 'the answer', text, tokens: estimateTextTokens(text) })
    }
    for (const [i, block] of kept.entries()) {
      const position = findPosition(nodes, block.text)
      if (nodes[position]?.block.text !== block.text) {
        nodes.splice(position, 0, { block, children: [], clockAt: findClock(block, now) })
        this.#characters += block.text.length
      }
      const node = nodes[position] as Node
      node.isEntry ||= block.ttl !== undefined
      node.isEnd ||= i >= last
      nodes = node.children
    }
  }

  lookUp(prompt: ReadPrompt): CacheMatch {
    const { blocks, rules } = prompt
    const markedAt = blocks.flatMap(({ ttl }, i) => (ttl ? i : []))
    const lookBack = rules.marker?.lookBack ?? Infinity
    let nodes = this.#roots.get(prompt.model) ?? []
    let [matched, readable, isContinued, isAppended] = [0, 0, false, false]
    // The history keeps a message's time if the message was added during the run, or if later ones have times too.
    const isHistory = (i: number) =>
      isAppended ||
      (blocks[i]?.part === 'messages' && blocks.slice(i + 1).some((one) => findClock(one, this.#now) !== undefined))
    for (const [i, block] of blocks.entries()) {
      const position = findPosition(nodes, block.text)
      const node = nodes[position]
      if (node?.block.text !== block.text || (mayHaveTicked(node) && !isHistory(i))) {
        // In a sorted list, one of a text's two neighbours shares the longest prefix with it.
        const neighbours = nodes.slice(Math.max(0, position - 1), position + 1)
        const [closest] = neighbours
          .map((one) => findDifference(prompt, i, one))
          .sort((a, b) => b.atTokens - a.atTokens)
        const tokens = rules.mode === 'prefix' ? (closest?.atTokens ?? matched) : readable
        return isContinued || !closest ? { tokens } : { tokens, difference: closest }
      }
      matched += block.tokens
      if (node.isEntry && markedAt.some((at) => at >= i && at - i <= lookBack)) readable = matched
      isContinued = node.isEnd === true
      isAppended ||= isContinued
      nodes = node.children
    }
    return { tokens: rules.mode === 'prefix' ? matched : readable }
  }
}

/** Two calls can show the same second by chance. If they show the same millisecond, the app wrote the time only once. */
const mayHaveTicked = ({ block, clockAt }: Node) =>
  clockAt !== undefined && !MILLISECOND_CLOCK.test(block.text.slice(clockAt, clockAt + 16))

/** The prefix that all of a step's prompts have in common. Text that shows the current time ends it. */
export class SharedPrefix {
  #first: ReadPrompt | undefined
  #clock: { index: number; node: Node } | undefined
  #match: CacheMatch = { tokens: 0 }

  get match(): CacheMatch {
    return this.#match
  }

  add(prompt: ReadPrompt, now: Date): void {
    if (!this.#first) this.#start(prompt, now)
    const { model, blocks } = this.#first as ReadPrompt
    const index = prompt.blocks.findIndex((block, i) => i === this.#clock?.index || block.text !== blocks[i]?.text)
    const block = blocks[index]
    const node = index === this.#clock?.index ? this.#clock.node : block && { block, children: [] }
    const difference: Difference | undefined =
      model === prompt.model
        ? node && findDifference(prompt, index, node)
        : { part: 'setting', label: 'the model', kind: 'content', atTokens: 0 }
    const tokens = difference?.atTokens ?? prompt.tokens
    if (tokens < this.#match.tokens || (tokens === this.#match.tokens && difference && !this.#match.difference))
      this.#match = difference ? { tokens, difference } : { tokens }
  }

  #start(prompt: ReadPrompt, now: Date): void {
    this.#first = prompt
    this.#match = { tokens: prompt.tokens }
    for (const [index, block] of prompt.blocks.entries()) {
      const clockAt = findClock(block, now)
      if (clockAt === undefined) continue
      this.#clock = { index, node: { block, children: [], clockAt } }
      return
    }
  }
}

interface TokenSplit {
  read: number
  written: number
  /** The part of `written` that has the longer lifetime. */
  writtenLong: number
  uncached: number
}

/** Splits a prompt's tokens by how they are billed. Writes are counted only where the provider charges for them. */
export function splitTokens({ tokens, breakpoints, rules }: PromptLayout, { own, shared }: CacheMatches): TokenSplit {
  const entries = breakpoints.filter(({ atTokens }) => atTokens >= rules.minTokens)
  const sharedTokens = shared?.tokens ?? 0
  const fromOtherRuns =
    rules.mode === 'prefix' ? sharedTokens : entries.findLast(({ atTokens }) => atTokens <= sharedTokens)?.atTokens
  const reusable = Math.min(tokens, Math.max(own?.tokens ?? 0, fromOtherRuns ?? 0))
  const read = rules.mode !== 'none' && reusable >= rules.minTokens ? reusable : 0
  const writtenUpTo = (entry?: { atTokens: number }) =>
    rules.mode === 'breakpoints' ? Math.max(0, (entry?.atTokens ?? 0) - read) : 0
  const written = writtenUpTo(entries.at(-1))
  const writtenLong = writtenUpTo(entries.findLast(({ ttl }) => isLongLifetime(ttl)))
  return { read, written, writtenLong, uncached: tokens - read - written }
}

function describeDifference({ part, label, kind }: Difference, isInOwnRun: boolean): string {
  if (kind === 'clock') return `${label} contains the current time`
  if (kind === 'order') return 'the tools change order from call to call'
  if (part === 'tools') return `the tools differ from call to call, first at ${label}`
  if (part === 'messages' && isInOwnRun) return `an earlier message is rewritten or dropped (${label} differs)`
  return `${label} varies ${isInOwnRun ? 'from call to call' : 'from one request to the next'}`
}

/** Why a call does not read more of its prompt from the cache. The phrase holds none of the prompt's text. */
export function explainCacheMiss(layout: PromptLayout, { own, shared }: CacheMatches): string | undefined {
  const { tokens, breakpoints, rules } = layout
  const { marker, minTokens } = rules
  if (rules.mode === 'none') return 'the request does not use the prompt cache'
  if (marker && breakpoints.length === 0) return `no block has a ${marker.field} marker`
  const tooShort = `under the ${minTokens.toLocaleString('en')} tokens that this model needs to cache a prefix`
  if (tokens < minTokens) return `the prompt is ${tooShort}`
  if ((breakpoints.at(-1)?.atTokens ?? tokens) < minTokens)
    return `the text up to the last ${marker?.field} marker is ${tooShort}`

  const sharedTokens = shared?.tokens ?? 0
  // The closest prompt in its own run may be another step's, which says nothing about a clock that all runs show.
  const isInOwnRun = (own?.difference?.atTokens ?? -1) >= sharedTokens + Number(shared?.difference?.kind === 'clock')
  const isContinued = own !== undefined && !own.difference && own.tokens > sharedTokens
  const difference = isInOwnRun ? own?.difference : isContinued ? undefined : shared?.difference
  const next = breakpoints.find(({ atTokens }) => atTokens > (difference?.atTokens ?? tokens))
  const unmarked = (tokens - (breakpoints.at(-1)?.atTokens ?? 0)).toLocaleString('en')
  if (marker && !next) return `no ${marker.field} marker covers the last ≈ ${unmarked} tokens`
  if (!difference) return undefined
  const cause = describeDifference(difference, isInOwnRun)
  return marker ? `${cause}, inside the text that ${marker.field} marks for the cache` : cause
}
