import { asAmount, asText, type JsonObject } from '../support/json.ts'
import { type Answer, emptyAnswer } from './answer.ts'

/** Converts one record of /bankml/metrics to an `Answer`. */
export const readBankmlRecord = (record: JsonObject): Answer => ({
  ...emptyAnswer(),
  done: true,
  model: asText(record.model),
  finishReason: asText(record.finish),
  promptTokens: asAmount(record.prompt_tokens),
  cachedTokens: asAmount(record.cached_tokens),
  outputTokens: asAmount(record.completion_tokens),
  promptEvalMs: asAmount(record.prompt_ms),
  evalMs: asAmount(record.eval_ms),
})
