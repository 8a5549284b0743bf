import { asAmount, asList, asObject, asText, isObject, type JsonObject } from '../../support/json.ts'
import { type Answer, addOutput, errorText, inMs, learn } from '../answer.ts'
import { prefixing } from '../cache-prefix.ts'
import type { Dialect } from '../dialect.ts'
import { frameText } from '../frames.ts'
import { isChatCall, modelInBody, readSettings, streamsWhenAsked, turnsWithSystem } from '../request-parts.ts'
import { type Asking, type Encoding, joinText, type Script, typedError, unixTime, wasCut } from '../script.ts'

/** OpenAI's chat completions, with what llama-server, Groq, OpenRouter and bankML add to them. */
export const chatDialect: Dialect = {
  label: "OpenAI's chat completion events",
  kind: 'generation',
  provider: 'openai',
  route: /\/chat\/completions$/,
  framing: 'sse',
  endsWithDone: true,
  descriptive: ['finish_reason', 'stop_reason', 'model_sha256'],

  build: (ask, apiPath) => ({
    path: `${apiPath}/chat/completions`,
    body: {
      model: ask.model,
      messages: turnsWithSystem(ask),
      // Local servers silently ignore max_completion_tokens, while those that want it say so.
      max_tokens: ask.maxTokens,
      temperature: ask.temperature,
      seed: ask.seed,
      stream: true,
      stream_options: { include_usage: true },
    },
  }),
  isCall: isChatCall,
  model: modelInBody,
  isStreamed: streamsWhenAsked,
  settings: (body) => readSettings(body, body.max_completion_tokens ?? body.max_tokens),
  prompt: (body) => [undefined, body.messages, body.tools],
  withPrefix: prefixing({ input: 'messages' }),

  read(frame, atMs, answer) {
    const { choices, usage, timings, x_groq: groq, bankml_receipt: receipt } = frame
    if (!Array.isArray(choices) && ![usage, timings, groq, receipt].some(isObject)) return false
    answer.model = asText(frame.model) ?? answer.model
    for (const choice of asList(choices).map(asObject)) {
      readContent(asObject(choice.delta ?? choice.message), atMs, answer)
      answer.finishReason = asText(choice.finish_reason) ?? answer.finishReason
      if (choice.message && !choice.delta) answer.done = true
      if (choice.finish_reason === 'error') answer.error = errorText(choice.error) ?? 'finish_reason "error"'
    }
    if (isObject(timings)) readTimings(timings, answer)
    if (isObject(usage)) readUsage(usage, answer)
    if (isObject(groq)) {
      readUsage(asObject(groq.usage), answer)
      answer.error ??= errorText(groq.error)
    }
    if (isObject(receipt)) learn(answer, { digest: asText(receipt.model_sha256) })
    // Some gateways leave out [DONE]; after the finish reason and the counts, nothing is missing.
    if (answer.finishReason && answer.outputTokens !== null) answer.done = true
    return true
  },

  write,
  writeError: (message, type) => ({ body: typedError(message, type) }),
}

function readContent(delta: JsonObject, atMs: number, answer: Answer): void {
  const calls = [...asList(delta.tool_calls).map((call) => asObject(call).function), delta.function_call].map(asObject)
  const toolText = calls.map((call) => (asText(call.name) ?? '') + (asText(call.arguments) ?? '')).join('')
  const reasoning = asText(delta.reasoning) ?? asText(delta.reasoning_content)
  addOutput(answer, atMs, asText(delta.content) ?? asText(delta.refusal) ?? toolText, reasoning)
}

function readUsage(usage: JsonObject, answer: Answer): void {
  const details = asObject(usage.prompt_tokens_details)
  const promptTokens = asAmount(usage.prompt_tokens)
  const completion = asAmount(usage.completion_tokens)
  const reasoningTokens = asAmount(asObject(usage.completion_tokens_details).reasoning_tokens)
  // A few servers count reasoning beside the completion instead of inside it, which their total gives away.
  const whole = (completion ?? 0) + (reasoningTokens ?? 0)
  const beside = completion !== null && usage.total_tokens === (promptTokens ?? 0) + whole
  learn(answer, {
    promptTokens,
    cachedTokens: asAmount(details.cached_tokens) ?? asAmount(usage.prompt_cache_hit_tokens),
    cacheWriteTokens: asAmount(details.cache_write_tokens),
    outputTokens: beside ? whole : completion,
    reasoningTokens,
    costUsd: asAmount(usage.cost),
    promptEvalMs: inMs(asAmount(usage.prompt_time), 1000),
    evalMs: inMs(asAmount(usage.completion_time), 1000),
  })
}

/** llama-server's own rates are not used: it reports a million tokens a second for a one-token answer. */
function readTimings(timings: JsonObject, answer: Answer): void {
  const computed = asAmount(timings.prompt_n)
  const cachedTokens = asAmount(timings.cache_n)
  learn(answer, {
    promptTokens: computed === null ? null : computed + (cachedTokens ?? 0),
    cachedTokens,
    outputTokens: asAmount(timings.predicted_n),
    evalTokens: asAmount(timings.predicted_n),
    promptEvalMs: asAmount(timings.prompt_ms),
    evalMs: asAmount(timings.predicted_ms),
  })
}

function write(script: Script, asking: Asking): Encoding {
  const { model, body } = asking
  const { promptTokens, cachedTokens, outputTokens, reasoningTokens, promptEvalMs, evalMs } = script
  const head = { id: 'chatcmpl-fake', created: unixTime(asking), model }
  const event = (frame: JsonObject) =>
    frameText('sse', JSON.stringify({ ...head, object: 'chat.completion.chunk', ...frame }))
  const delta = (content: JsonObject, finish_reason: string | null = null) =>
    event({ choices: [{ index: 0, delta: content, finish_reason }] })
  const finish_reason = wasCut(script) ? 'length' : 'stop'
  const usage =
    outputTokens === null
      ? undefined
      : {
          prompt_tokens: promptTokens ?? undefined,
          completion_tokens: outputTokens,
          total_tokens: (promptTokens ?? 0) + outputTokens,
          prompt_tokens_details: cachedTokens === null ? undefined : { cached_tokens: cachedTokens },
          completion_tokens_details: reasoningTokens === null ? undefined : { reasoning_tokens: reasoningTokens },
        }
  // Only a client of llama-server sends cache_prompt, and only llama-server answers with timings.
  const timings =
    body.cache_prompt === undefined || evalMs === null
      ? undefined
      : {
          cache_n: cachedTokens ?? 0,
          prompt_n: (promptTokens ?? 0) - (cachedTokens ?? 0),
          prompt_ms: promptEvalMs,
          predicted_n: outputTokens,
          predicted_ms: evalMs,
        }
  const wantsUsage = JSON.stringify(body.stream_options ?? {}).includes('"include_usage":true')
  return {
    opening: delta({ role: 'assistant', content: '' }),
    chunk: ({ text, reasoning }) => delta(reasoning ? { reasoning_content: text } : { content: text }),
    closing:
      delta({}, finish_reason) +
      (wantsUsage ? event({ choices: [], usage, timings }) : '') +
      frameText('sse', '[DONE]'),
    whole: {
      ...head,
      object: 'chat.completion',
      choices: [{ index: 0, message: { role: 'assistant', content: joinText(script) }, finish_reason }],
      usage,
      timings,
    },
  }
}
