// Shared by OpenAI's chat and text completion dialects, whose answers are lists of choices.

import { asAmount, asList, asObject, asText, isObject, type JsonObject } from '../../support/json.ts'
import { type Answer, addOutput, errorText, noteCount, noteFinish, updateAnswer } from '../answer.ts'
import { isSummary, readContent } from '../content.ts'
import type { CallSpec, Dialect } from '../dialect.ts'
import { countAllChoices, type FakeRequest, type Script, typedError } from '../fake-answers/script.ts'
import { describeGivingUp } from '../finish-answer.ts'
import { modelInBody, readSettings, streamsWhenAsked } from '../prompt/request-parts.ts'
import { readUsage } from '../usage.ts'

export const CHOICES = {
  kind: 'generation',
  provider: 'openai',
  framing: 'sse',
  endsWithDone: true,
  ending: /\[DONE\]|"finish_reason"\s*:\s*"/,
  descriptive: ['finish_reason', 'native_finish_reason', 'stop_reason', 'model_sha256'],
  model: modelInBody,
  isStreamed: streamsWhenAsked,
  settings: (body) => readSettings(body, body.max_completion_tokens ?? body.max_tokens),
  read,
  writeError: (message, type) => ({ body: typedError(message, type) }),
} satisfies Partial<Dialect>

/** Sends `max_tokens`: local servers silently ignore `max_completion_tokens`, and servers that need it say so. */
export const buildBody = ({ model, maxTokens, temperature, seed }: CallSpec, input: JsonObject): JsonObject => ({
  model,
  ...input,
  max_tokens: maxTokens,
  temperature,
  seed,
  stream: true,
  stream_options: { include_usage: true },
})

function readChoice(choice: JsonObject, atMs: number, answer: Answer): void {
  const message = asObject(choice.delta ?? choice.message ?? { content: choice.text })
  const content = readContent(message)
  const index = asAmount(choice.index) ?? 0
  if (index > 0) content.choice = index
  addOutput(answer, atMs, content)
  noteFinish(answer, index, asText(choice.finish_reason))
  answer.reasoningSummarised ||= isSummary(message)
  answer.hasUnpriced ||= asList(message.annotations).some((note) => asObject(note).type === 'url_citation')
  answer.error ??=
    errorText(choice.error) ??
    describeGivingUp(asText(choice.finish_reason)) ??
    describeGivingUp(asText(choice.native_finish_reason))
  readUsage(choice.usage, answer)
}

function read(frame: JsonObject, atMs: number, answer: Answer): boolean {
  const { usage, timings, x_groq: groq, bankml_receipt: receipt } = frame
  if (!Array.isArray(frame.choices) && ![usage, timings, groq, receipt].some(isObject)) return false
  const choices = asList(frame.choices).map(asObject)
  const chunks = answer.outputs.length
  answer.model = asText(frame.model) ?? answer.model
  for (const choice of choices) readChoice(choice, atMs, answer)
  if (isObject(timings)) readTimings(timings, answer)
  readUsage(usage, answer)
  readUsage(asObject(groq).usage, answer)
  answer.error ??= errorText(asObject(groq).error)
  if (isObject(receipt)) updateAnswer(answer, { digest: asText(receipt.model_sha256) })
  const counted = answer.usage?.output || answer.evalTokens
  noteCount(answer, chunks, counted)
  const isUnstreamed = choices.some(({ message, delta }) => message && !delta)
  // Some gateways omit [DONE]. The answer is complete anyway once the finish reason and the counts have arrived.
  answer.done ||= isUnstreamed || Boolean(answer.finishReason && counted && answer.openChoices.length === 0)
  return true
}

/** llama-server's own rates are not used: it reports a million tokens a second for a one-token answer. */
function readTimings(timings: JsonObject, answer: Answer): void {
  const computed = asAmount(timings.prompt_n)
  const cachedTokens = asAmount(timings.cache_n)
  updateAnswer(answer, {
    promptTokens: computed === null ? null : computed + (cachedTokens ?? 0),
    cachedTokens,
    outputTokens: asAmount(timings.predicted_n),
    evalTokens: asAmount(timings.predicted_n),
    promptEvalMs: asAmount(timings.prompt_ms),
    evalMs: asAmount(timings.predicted_ms),
  })
}

export function writeCounts(script: Script, asking: FakeRequest): { counts: JsonObject; areStreamed: boolean } {
  const { body } = asking
  const { promptTokens, cachedTokens, outputTokens, reasoningTokens, promptEvalMs, evalMs } = countAllChoices(
    script,
    asking,
  )
  const usage = {
    prompt_tokens: promptTokens ?? undefined,
    completion_tokens: outputTokens,
    total_tokens: (promptTokens ?? 0) + (outputTokens ?? 0),
    prompt_tokens_details: cachedTokens === null ? undefined : { cached_tokens: cachedTokens },
    completion_tokens_details: reasoningTokens === null ? undefined : { reasoning_tokens: reasoningTokens },
  }
  const timings = {
    cache_n: cachedTokens ?? 0,
    prompt_n: (promptTokens ?? 0) - (cachedTokens ?? 0),
    prompt_ms: promptEvalMs,
    predicted_n: script.outputTokens,
    predicted_ms: evalMs,
  }
  // Only a client of llama-server sends cache_prompt, and only llama-server answers with timings.
  const isTimed = body.cache_prompt !== undefined && evalMs !== null
  return {
    counts: { ...(outputTokens !== null && { usage }), ...(isTimed && { timings }) },
    areStreamed: asObject(body.stream_options).include_usage === true,
  }
}
