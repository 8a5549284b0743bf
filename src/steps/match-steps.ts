// Finds each step of an app again: in a later run, on the other side of a comparison, or in a stored file.

import { type PromptParts, splitWords } from '../protocol/prompt/prompt-text.ts'
import { groupBy } from '../support/group-by.ts'
import { shortHash } from '../support/json.ts'
import { RecentResults } from '../support/recent-results.ts'

/** A text's pairs of neighbouring words, or hashes of some of them. */
export type Sketch = ReadonlySet<string>

const sketches = new RecentResults<Sketch>()

/** Sketches the first `maxWords` words. All numbers count as the same word, since they are mostly dates and ids. */
export function sketch(text: string, maxWords: number): Sketch {
  const opening = text.slice(0, 20 * maxWords)
  return sketches.get(`${maxWords} ${opening}`, () => {
    const words = splitWords(opening)
      .slice(0, maxWords)
      .map((word) => (/\d/.test(word) ? '0' : word))
    return new Set(words.map((word, i) => `${words[i - 1] ?? ''} ${word}`))
  })
}

const HASHED = { words: 400, lowest: 8, digits: 4, pairsAtEachEnd: 5 }

/** Hashes the instructions that all of a step's calls share. Most hashes survive an edit, and none reveals the text. */
export class InstructionHashes {
  #sharedPairs: string[] | undefined
  #last: string | undefined

  add([system, tools, messages]: PromptParts): void {
    const instructions = system + tools || messages
    if (instructions === this.#last) return
    this.#last = instructions
    const pairs = sketch(instructions, HASHED.words)
    this.#sharedPairs = this.#sharedPairs?.filter((pair) => pairs.has(pair)) ?? [...pairs]
  }

  read(): { mark: string; ends: string } {
    const pairs = this.#sharedPairs ?? []
    const hash = (value: unknown) => shortHash(value).slice(0, HASHED.digits)
    const ends = pairs.length > 0 ? [pairs.slice(0, HASHED.pairsAtEachEnd), pairs.slice(-HASHED.pairsAtEachEnd)] : []
    const lowest = [...new Set(pairs.map(hash))].sort().slice(0, HASHED.lowest)
    return { mark: lowest.join(' '), ends: ends.map(hash).join(' ') }
  }
}

export const readSketch = (hashes = ''): Sketch => new Set(hashes.split(' ').filter(Boolean))

export function countShared(a: Sketch, b: Sketch): number {
  let shared = 0
  for (const pair of a) if (b.has(pair)) shared++
  return shared
}

/** From 0 to 1. */
export const similarity = (a: Sketch, b: Sketch): number => countShared(a, b) / (Math.max(a.size, b.size) || 1)

/** From 0 to 1. */
export const closeness = (a: number, b: number): number => (a === b ? 1 : Math.min(a, b) / Math.max(a, b))

/** What a step is recognised by. */
export interface StepTraits {
  step: string
  /** Steps in different groups never match. */
  group: string
  model: string
  /** Whether `step` is a label from the `steps` option. */
  isLabelled?: boolean
  /** Equal for steps with exactly the same instructions. */
  key?: string
  sketch: Sketch
}

interface MatchRules<Old, New> {
  /** Whether two steps with different keys can be the same. By default they need a shared phrase, label or model. */
  mayMatch?(was: Old, now: New): boolean
  /** Adds to the score of a pair, for what else the caller knows about the steps. */
  bonus?(was: Old, now: New): number
}

/**
 * A step is compared with this many neighbours on each side, among the steps with its key or group, and with fewer among
 * those that share any other trait. That keeps time linear.
 */
const NEIGHBOURS = { first: 32, other: 2 }

export const looksRelated = (was: StepTraits, now: StepTraits): boolean =>
  countShared(was.sketch, now.sketch) > 0 ||
  (was.isLabelled && now.isLabelled ? was.step === now.step : was.model === now.model)

/** The user's label weighs most, then the instructions, then the model. */
const score = (was: StepTraits, now: StepTraits, isExact: boolean) =>
  (was.step !== now.step ? 0 : was.isLabelled && now.isLabelled ? 20.1 : 0.1) +
  (isExact ? 0 : 8 * similarity(was.sketch, now.sketch)) +
  2 * Number(was.model === now.model)

function listTraits(traits: StepTraits, isExact: boolean): string[] {
  if (isExact) return traits.key === undefined ? [] : [`${traits.group} ${traits.key}`]
  const pairs = [...traits.sketch]
  const all = ['', traits.step, traits.model, ...pairs.slice(0, 6), ...pairs.slice(6).slice(-6)]
  return all.map((trait) => `${traits.group} ${trait}`)
}

function listCandidates<Old extends StepTraits, New extends StepTraits>(olds: Old[], news: New[], isExact: boolean) {
  const entries = olds.flatMap((was) => listTraits(was, isExact).map((trait) => ({ trait, was })))
  const index = groupBy(entries, ({ trait }) => trait)
  const ranks = new Map<string, number>()
  return news.flatMap((now) => {
    const near = listTraits(now, isExact).flatMap((trait, i) => {
      const reach = i === 0 ? NEIGHBOURS.first : NEIGHBOURS.other
      const rank = ranks.get(trait) ?? 0
      ranks.set(trait, rank + 1)
      return index.get(trait)?.slice(Math.max(0, rank - reach), rank + reach) ?? []
    })
    return [...new Set(near.map(({ was }) => was))].map((was) => ({ was, now }))
  })
}

/**
 * Maps each step of `after` to the step of `before` that it was, if any. Steps with equal keys are paired first, and
 * then the most similar of the rest. Steps that cannot be told apart are paired in order.
 */
export function matchSteps<Old extends StepTraits, New extends StepTraits>(
  before: readonly Old[],
  after: readonly New[],
  { mayMatch = looksRelated, bonus = () => 0 }: MatchRules<Old, New> = {},
): Map<New, Old> {
  const free = new Set(before)
  const matches = new Map<New, Old>()
  for (const isExact of [true, false]) {
    const unmatched = after.filter((now) => !matches.has(now))
    const candidates = listCandidates(unmatched.length > 0 ? [...free] : [], unmatched, isExact)
      .filter(({ was, now }) => (now.key !== undefined && was.key === now.key) || mayMatch(was, now))
      .map(({ was, now }) => ({ was, now, score: score(was, now, isExact) + bonus(was, now) }))
    for (const { was, now } of candidates.sort((a, b) => b.score - a.score))
      if (!matches.has(now) && free.delete(was)) matches.set(now, was)
  }
  return matches
}
