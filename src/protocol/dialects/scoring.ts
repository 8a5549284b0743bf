// Shared by the embedding and rerank dialects, which generate no text.

import { asAmount, asObject, asText, type JsonObject, shortHash } from '../../support/json.ts'
import { type Answer, addOutput, fromNs, updateAnswer } from '../answer.ts'
import type { Dialect } from '../dialect.ts'
import { type EncodedAnswer, type Script, typedError } from '../fake-answers/script.ts'
import { splitWords } from '../prompt/prompt-text.ts'
import { modelInBody, readSettings } from '../prompt/request-parts.ts'
import { readUsage } from '../usage.ts'

export const SCORING = {
  framing: 'json',
  ending: /[}\]]\s*$/,
  model: modelInBody,
  isStreamed: () => false,
  settings: () => readSettings({}, null),
  withPrefix: (body) => body,
  writeError: (message, type) => ({ body: typedError(message, type) }),
} satisfies Partial<Dialect>

/** The whole body counts as one output chunk, so the call's latency is the time at which the body ended. */
export function readScores(frame: JsonObject, items: number, atMs: number, answer: Answer): true {
  const usage = asObject(frame.usage)
  addOutput(answer, atMs, { text: 'scores' })
  const prompt_tokens = usage.prompt_tokens ?? usage.total_tokens ?? usage.tokens
  readUsage({ ...usage, prompt_tokens, total_tokens: null }, answer)
  updateAnswer(answer, {
    done: true,
    items,
    model: asText(frame.model),
    promptTokens: asAmount(frame.prompt_eval_count) ?? asAmount(asObject(frame.usageMetadata).promptTokenCount),
    outputTokens: 0,
    loadMs: fromNs(frame.load_duration),
    serverTotalMs: fromNs(frame.total_duration),
  })
  return true
}

export const writeWhole = (whole: JsonObject): EncodedAnswer => ({ opening: '', chunks: [], closing: '', whole })

export const writeUsage = ({ promptTokens }: Script) => ({ prompt_tokens: promptTokens, total_tokens: promptTokens })

const DIMENSIONS = { usual: 64, most: 16_384 }

/** A made-up embedding of unit length. Texts that share words get similar vectors, so that retrieval still works. */
export function madeUpVector(text: unknown, asked?: unknown): number[] {
  const dimensions = Math.min(Math.floor(asAmount(asked) ?? 0) || DIMENSIONS.usual, DIMENSIONS.most)
  const vector = Array<number>(dimensions).fill(0)
  const words = splitWords(text)
  for (const word of words.length > 0 ? words : ['']) {
    const place = Number.parseInt(shortHash(word), 16) % dimensions
    vector[place] = (vector[place] ?? 0) + 1
  }
  const length = Math.hypot(...vector)
  return vector.map((value) => value / length)
}

/** The `topN` documents that share the most words with the query, each with its index and its score in `field`. */
export function rankDocuments(query: unknown, documents: unknown[], topN: unknown, field: string): JsonObject[] {
  const wanted = madeUpVector(query)
  return documents
    .map((document) => madeUpVector(document).reduce((total, value, i) => total + value * (wanted[i] ?? 0), 0))
    .map((score, index) => ({ index, score }))
    .sort((a, b) => b.score - a.score)
    .slice(0, asAmount(topN) ?? undefined)
    .map(({ index, score }) => ({ index, [field]: score }))
}
