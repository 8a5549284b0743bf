// Writes prompts of a given number of tokens without a tokenizer, from the server's measured tokens per word.

import { createHash } from 'node:crypto'
import type { Row } from './row.ts'

/** Common four-letter words, so that all cost the same: usually one token, or five in a byte-level vocabulary. */
const WORDS = `able also area army away baby back ball bank base bear beat best bird blue boat body book born both call
card care case city club cold come cost dark data date deal deep door down draw drop each east easy edge else even ever
face fact fall farm fast fear feel file film find fire fish five food foot form four free from full game girl give goal
gold good grow hair half hand hard have head hear heat help here high hill hold home hope hour idea into iron join just
keep kind king know lake land last late lead left life like line list live long look love main make many mind moon more
most move much name near need next note`.split(/\s+/)

/** Without this request, a model answers a list of words in a single line. */
const CLOSING_REQUEST = '\n\nWrite a very long story that uses these words.'

function drawWords(key: string, words: number): string[] {
  const bytes = createHash('shake256', { outputLength: words }).update(key).digest()
  return Array.from(bytes, (byte) => WORDS[byte % WORDS.length] ?? '')
}

/** Writes a prompt of `words` words, for calibration. */
export const writeWords = (key: string, words: number): string => drawWords(key, words).join(' ') + CLOSING_REQUEST

export interface TokenScale {
  tokensPerWord: number
  /** A call's tokens apart from its words: the template, system prompt, cache prefix and closing request. */
  fixedTokens: number
}

/** Equal blocks give equal text, and `key` seeds the rest. Only a first turn includes the fixed tokens. */
export function writeToLength({ inputTokens = 0, blocks }: Row, key: string, scale: TokenScale, isFirstTurn: boolean) {
  const toWords = (tokens: number) => Math.max(1, Math.round(tokens / scale.tokensPerWord))
  const total = toWords(inputTokens - (isFirstTurn ? scale.fixedTokens : 0))
  const words: string[] = []
  for (const id of blocks?.ids ?? []) {
    const room = Math.min(toWords(blocks?.tokens ?? 0), total - words.length)
    if (room === 0) break
    for (const word of drawWords(`block ${id}`, room)) words.push(word)
  }
  const own = total > words.length ? drawWords(key, total - words.length) : []
  return words.concat(own).join(' ') + (isFirstTurn ? CLOSING_REQUEST : '')
}
