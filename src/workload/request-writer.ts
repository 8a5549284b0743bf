import type { CallSpec, Message } from '../protocol/dialect.ts'
import type { RowInfo } from '../result/call.ts'
import type { Row } from './row.ts'
import type { NumberedRow, RowSource } from './row-source.ts'
import { type TokenScale, writeToLength } from './sized-prompts.ts'

/** The content of one call. */
export interface ModelRequest extends Pick<Row, 'system' | 'maxTokens'> {
  input: CallSpec['input']
  mark?: RowInfo
  /** If prompts share prefixes, calls with the same `pass` may hit each other's cache entries. */
  pass?: number
  /** True if a later turn of the conversation needs the answer's text. */
  isFollowed?: boolean
}

/** A longer prompt would warm up nothing more, and might not fit in the context. */
const MAX_WARM_UP_TOKENS = 512
const WARM_UP_PREFIX = 'A warm-up. '

function withWarmUpPrefix(messages: readonly Message[]): Message[] {
  const first = messages.findIndex(({ role }) => role === 'user')
  return messages.map((message, i) => {
    const { content } = message
    if (i !== first) return message
    if (typeof content === 'string') return { ...message, content: WARM_UP_PREFIX + content }
    if (!Array.isArray(content) || typeof content[0]?.text !== 'string') return message
    return { ...message, content: content.with(0, { ...content[0], text: WARM_UP_PREFIX + content[0].text }) }
  })
}

export class RequestWriter {
  /** Must be calibrated before the first request, if the rows give lengths instead of text. */
  scale: TokenScale = { tokensPerWord: 1, fixedTokens: 0 }
  #rowSource: RowSource
  #isCached: boolean

  /** `isCached` means that the server is allowed to cache the prompts. */
  constructor(rowSource: RowSource, isCached: boolean) {
    this.#rowSource = rowSource
    this.#isCached = isCached
  }

  #content(row: Row, key: string, isFirstTurn: boolean): CallSpec['input'] {
    return row.prompt ?? row.messages ?? writeToLength(row, `${this.#rowSource.seed} ${key}`, this.scale, isFirstTurn)
  }

  /** With several cacheable prompts, the warm-up is altered so that it caches none of them. A single one is not. */
  warmUp(): ModelRequest {
    const { warmUpRow, size } = this.#rowSource
    const { system, maxTokens, inputTokens = 0 } = warmUpRow
    const brief = { ...warmUpRow, blocks: undefined, inputTokens: Math.min(inputTokens, MAX_WARM_UP_TOKENS) }
    const input = this.#content(brief, 'warm-up', true)
    if (!this.#isCached || size === 1 || inputTokens > 0) return { input, system, maxTokens }
    return { input: typeof input === 'string' ? WARM_UP_PREFIX + input : withWarmUpPrefix(input), system, maxTokens }
  }

  /** `history` is the conversation so far, and `turn` is counted from 1. */
  write(numbered: NumberedRow, history: readonly Message[], turn: number, isFollowed: boolean): ModelRequest {
    const { row, pass, system, maxTokens, tag, session, inputTokens } = numbered
    const content = this.#content(numbered, `${row}`, turn === 1)
    const input = history.length > 0 ? [...history, ...asMessages(content)] : content
    const mark: RowInfo = {
      row,
      tag,
      turn: session === undefined ? undefined : turn,
      askedPromptTokens: turn === 1 ? inputTokens : undefined,
      askedOutputTokens: maxTokens,
    }
    const { label, size } = this.#rowSource
    return { input, system, maxTokens, pass, isFollowed, mark: label || size > 1 ? mark : undefined }
  }
}

export const asMessages = (input: CallSpec['input']): readonly Message[] =>
  typeof input === 'string' ? [{ role: 'user', content: input }] : input
