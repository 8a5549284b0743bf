import type { Ask, Message } from '../protocol/dialect.ts'
import type { RowMark } from '../result/call.ts'
import type { Listed, Material } from './material.ts'
import type { Row } from './row.ts'
import { type Scale, writeToLength } from './ruler.ts'

/** What one call asks. */
export interface Request extends Pick<Row, 'system' | 'maxTokens'> {
  input: Ask['input']
  mark?: RowMark
  /** Where prompts share prefixes: calls with the same number may find each other's in the cache. */
  pass?: number
  /** A later turn needs the answer's text. */
  isFollowed?: boolean
}

/** A long prompt warms nothing that a short one does not, and may not fit the context. */
const MOST_WARM_UP_TOKENS = 512
const WARM_UP_MARK = 'A warm-up. '

function markMessages(messages: readonly Message[]): Message[] {
  const first = messages.findIndex(({ role }) => role === 'user')
  return messages.map((message, i) => {
    const { content } = message
    if (i !== first) return message
    if (typeof content === 'string') return { ...message, content: WARM_UP_MARK + content }
    if (!Array.isArray(content) || typeof content[0]?.text !== 'string') return message
    return { ...message, content: content.with(0, { ...content[0], text: WARM_UP_MARK + content[0].text }) }
  })
}

/** Turns rows into requests. */
export class Writer {
  /** Set before the first request, where rows have lengths. */
  scale: Scale = { tokensPerWord: 1, fixedTokens: 0 }
  #material: Material
  #isCached: boolean

  /** `isCached` says that the server may keep what it is sent. */
  constructor(material: Material, isCached: boolean) {
    this.#material = material
    this.#isCached = isCached
  }

  #say(row: Row, key: string, isFirstTurn: boolean): Ask['input'] {
    return row.prompt ?? row.messages ?? writeToLength(row, `${this.#material.seed} ${key}`, this.scale, isFirstTurn)
  }

  /** One prompt that may be cached is meant to be. Of several, none may be measured after a warm-up has cached it. */
  warmUp(): Request {
    const { spare, size } = this.#material
    const { system, maxTokens, inputTokens = 0 } = spare
    const brief = { ...spare, blocks: undefined, inputTokens: Math.min(inputTokens, MOST_WARM_UP_TOKENS) }
    const input = this.#say(brief, 'warm-up', true)
    if (!this.#isCached || size === 1 || inputTokens > 0) return { input, system, maxTokens }
    return { input: typeof input === 'string' ? WARM_UP_MARK + input : markMessages(input), system, maxTokens }
  }

  /** `history` is the conversation so far, and `turn` counts from 1. */
  write(listed: Listed, history: readonly Message[], turn: number, isFollowed: boolean): Request {
    const { row, pass, system, maxTokens, tag, session, inputTokens } = listed
    const said = this.#say(listed, `${row}`, turn === 1)
    const input = history.length > 0 ? [...history, ...asTurns(said)] : said
    const mark: RowMark = {
      row,
      tag,
      turn: session === undefined ? undefined : turn,
      askedPromptTokens: turn === 1 ? inputTokens : undefined,
      askedOutputTokens: maxTokens,
    }
    const { label, size } = this.#material
    return { input, system, maxTokens, pass, isFollowed, mark: label || size > 1 ? mark : undefined }
  }
}

export const asTurns = (input: Ask['input']): readonly Message[] =>
  typeof input === 'string' ? [{ role: 'user', content: input }] : input
