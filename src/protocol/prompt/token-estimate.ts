// Estimates a prompt's tokens without a tokenizer, as a weighted sum of features of its text.

import type { Prompt } from '../dialect.ts'
import { layOutPrompt } from './prompt-text.ts'

/** `withoutSystem` covers chat templates that add a default system prompt. A wide byte is a non-ASCII byte. */
export const TOKEN_FEATURES = [
  'perCall',
  'perTurn',
  'withoutSystem',
  'perByte',
  'perPiece',
  'perJoin',
  'perWideByte',
] as const

export type TokenWeights = Record<(typeof TOKEN_FEATURES)[number], number>

export interface PromptText {
  text: string
  turns: number
  hasSystem: boolean
}

export function readPromptText(prompt: Prompt): PromptText {
  const [system, input] = prompt
  const parts = layOutPrompt(prompt)
  const turns = (Array.isArray(input) ? input.length : 1) + (system ? 1 : 0)
  return { text: parts.filter(Boolean).join('\n'), turns, hasSystem: parts[0] !== '' }
}

/** Typical tokens: up to ten letters of a word, a digit, one or two punctuation marks, a line break, two spaces. */
const PIECES = /[A-Z]?[a-z]{1,10}|[A-Z]{1,6}|\d|[!-/:-@[-`{-~]{1,2}|\n| {2}/g
/** A word with no space before it, as in code. Vocabularies have fewer such words, so they take more tokens. */
const JOINS = /(?<![ A-Z])[A-Z]|(?<![ A-Za-z])[a-z]/g

/** A repeated space or dash takes only a token or two, however long it is. */
const REPEATS = /([ \t=_*#.-])\1{2,}/g

export function countFeatures({ text: whole, turns, hasSystem }: PromptText): TokenWeights {
  const text = whole.replace(REPEATS, '$1$1')
  return {
    perCall: 1,
    perTurn: turns,
    withoutSystem: hasSystem ? 0 : 1,
    perByte: Buffer.byteLength(text),
    perPiece: text.match(PIECES)?.length ?? 0,
    perJoin: text.match(JOINS)?.length ?? 0,
    perWideByte: Buffer.byteLength(text.replace(/\p{ASCII}+/gu, '')),
  }
}

export function weighTokens(prompt: PromptText, weights: TokenWeights): number {
  const counts = countFeatures(prompt)
  return Math.max(1, Math.round(TOKEN_FEATURES.reduce((tokens, name) => tokens + counts[name] * weights[name], 0)))
}

/** The cached tokens of a prompt whose first `shared` characters are cached. Servers always evaluate the last token. */
export function countCached(
  prompt: PromptText,
  tokens: number,
  shared: number,
  weights: TokenWeights | undefined,
): number {
  if (shared === prompt.text.length) return tokens - 1
  if (!weights) return Math.min(tokens - 1, Math.floor((tokens * shared) / prompt.text.length))
  // The uncached rest includes the template's tokens that close the last message and open the answer.
  const rest = { text: prompt.text.slice(shared), turns: shared > 0 ? 2 : prompt.turns, hasSystem: true }
  return Math.max(0, tokens - weighTokens(rest, shared > 0 ? { ...weights, perCall: 0 } : weights))
}
