import { normal, type Random, seeded } from '../support/random.ts'
import type { NumberedRow, RowSource } from './row-source.ts'

/** A number of tokens, or a normal distribution of token counts that is clamped to `min` and `max`. */
export type Length = number | { mean: number; stdev?: number; min?: number; max?: number }

export interface SyntheticOptions {
  /** The prompt's length as the server counts it. Each later turn adds this many tokens to the conversation. */
  inputTokens: Length
  /** The number of tokens to generate in each call. @default the `maxTokens` option */
  outputTokens?: Length
  /** How many of the `inputTokens` are a prefix that all conversations share. @default 0 */
  sharedPrefixTokens?: number
  /** The number of calls in each conversation. @default 1 */
  turns?: number
  /** The seed for the lengths and the text. @default 0 */
  seed?: number
}

export const meanOf = (length: Length): number => (typeof length === 'number' ? length : length.mean)

function draw(length: Length, random: Random, least: number): number {
  if (typeof length === 'number') return length
  const { mean, stdev = 0, min = 1, max = Infinity } = length
  return Math.round(Math.min(max, Math.max(min, least, mean + stdev * normal(random))))
}

export function makeSynthetic(options: SyntheticOptions): RowSource {
  const { inputTokens, outputTokens, sharedPrefixTokens = 0, turns = 1, seed = 0 } = options
  const blocks = sharedPrefixTokens > 0 ? { ids: [seed], tokens: sharedPrefixTokens } : undefined
  function* conversations(): Generator<NumberedRow[], never> {
    const random = seeded(seed)
    for (let made = 0; ; made += turns) {
      yield Array.from({ length: turns }, (_, turn) => ({
        row: made + turn + 1,
        pass: 0,
        inputTokens: draw(inputTokens, random, sharedPrefixTokens + 1),
        maxTokens: outputTokens === undefined ? undefined : draw(outputTokens, random, 1),
        blocks: turn === 0 ? blocks : undefined,
        session: turns > 1 ? String(made) : undefined,
      }))
    }
  }
  return {
    size: Infinity,
    conversations,
    turns,
    seed,
    warmUpRow: { inputTokens: meanOf(inputTokens), maxTokens: outputTokens && Math.round(meanOf(outputTokens)) },
    has: { lengths: true, times: false, caps: outputTokens !== undefined, sessions: turns > 1, chats: false },
    sharesPrefix: turns > 1 || blocks !== undefined,
  }
}
