import { asAmount, asList, asObject, asText, type JsonObject } from '../../support/json.ts'
import { type Answer, addOutput, errorText, learn } from '../answer.ts'
import { prefixing } from '../cache-prefix.ts'
import type { Dialect } from '../dialect.ts'
import { hasInput, modelInBody, readSettings, streamsWhenAsked } from '../request-parts.ts'
import {
  type Asking,
  type Encoding,
  joinText,
  type Script,
  typedError,
  typedEvent,
  unixTime,
  wasCut,
} from '../script.ts'

const ANSWER_DELTA = /^response\.(output_text|refusal|function_call_arguments|custom_tool_call_input)\.delta$/

const storedPrompt = (body: JsonObject) => asText(asObject(body.prompt).id)

/** OpenAI's Responses API. */
export const responsesDialect: Dialect = {
  label: "OpenAI's Responses events",
  kind: 'generation',
  provider: 'openai-responses',
  route: /\/responses$/,
  framing: 'sse',
  descriptive: ['item_id', 'reason'],

  build: ({ model, system, input, maxTokens, temperature }, apiPath) => ({
    path: `${apiPath}/responses`,
    body: { model, instructions: system, input, max_output_tokens: maxTokens, temperature, stream: true },
  }),
  isCall(call) {
    const isModelApi = modelInBody(call) !== null || call.path.endsWith('/v1/responses')
    return storedPrompt(call.body) !== null || (isModelApi && hasInput(responsesDialect.prompt(call.body)))
  },
  model: modelInBody,
  isStreamed: streamsWhenAsked,
  settings: (body) => readSettings(body, body.max_output_tokens),
  prompt: (body) => [body.instructions ?? storedPrompt(body) ?? undefined, body.input, body.tools],
  withPrefix: prefixing({ system: 'instructions', input: 'input' }),

  read(frame, atMs, answer) {
    if (frame.object === 'response') {
      addOutput(answer, atMs, wholeText(frame))
      readEnd(frame, asText(frame.status) ?? 'completed', answer)
      return true
    }
    const type = asText(frame.type)
    if (!type?.startsWith('response.')) return false
    if (ANSWER_DELTA.test(type)) addOutput(answer, atMs, asText(frame.delta))
    // A reasoning summary is not the reasoning, so its deltas are not output.
    else if (type === 'response.reasoning_text.delta') addOutput(answer, atMs, null, asText(frame.delta))
    else if (/^response\.(completed|incomplete|failed)$/.test(type)) {
      readEnd(asObject(frame.response), type.slice('response.'.length), answer)
    }
    return true
  },

  write,
  writeError: (message, type) => ({ body: { ...typedError(message, type), message }, event: 'error' }),
}

const wholeText = (response: JsonObject): string =>
  asList(response.output)
    .map(asObject)
    .flatMap((item) => [item, ...asList(item.content).map(asObject)])
    .map((part) => asText(part.text) ?? asText(part.refusal) ?? asText(part.arguments) ?? '')
    .join('')

function readEnd(response: JsonObject, status: string, answer: Answer): void {
  const usage = asObject(response.usage)
  learn(answer, {
    done: true,
    error: status === 'failed' ? (errorText(response.error) ?? 'the response failed') : null,
    finishReason: asText(asObject(response.incomplete_details).reason) ?? status,
    model: asText(response.model),
    promptTokens: asAmount(usage.input_tokens),
    cachedTokens: asAmount(asObject(usage.input_tokens_details).cached_tokens),
    outputTokens: asAmount(usage.output_tokens),
    reasoningTokens: asAmount(asObject(usage.output_tokens_details).reasoning_tokens),
    costUsd: asAmount(usage.cost),
  })
}

function write(script: Script, asking: Asking): Encoding {
  const { model } = asking
  const { promptTokens, cachedTokens, outputTokens, reasoningTokens } = script
  const status = wasCut(script) ? 'incomplete' : 'completed'
  const head = { id: 'resp_fake', object: 'response', created_at: unixTime(asking), model }
  const place = { item_id: 'msg_fake', output_index: 0, content_index: 0 }
  const part = { type: 'output_text', text: joinText(script), annotations: [] }
  const item = { id: 'msg_fake', type: 'message', role: 'assistant', status, content: [part] }
  const whole = {
    ...head,
    status,
    incomplete_details: wasCut(script) ? { reason: 'max_output_tokens' } : null,
    output: [item],
    usage: {
      input_tokens: promptTokens,
      input_tokens_details: { cached_tokens: cachedTokens },
      output_tokens: outputTokens,
      output_tokens_details: { reasoning_tokens: reasoningTokens },
      total_tokens: (promptTokens ?? 0) + (outputTokens ?? 0),
    },
  }
  return {
    opening:
      typedEvent('response.created', { response: { ...head, status: 'in_progress', output: [] } }) +
      typedEvent('response.output_item.added', {
        output_index: 0,
        item: { ...item, status: 'in_progress', content: [] },
      }) +
      typedEvent('response.content_part.added', { ...place, part: { ...part, text: '' } }),
    chunk: ({ text, reasoning }) =>
      typedEvent(reasoning ? 'response.reasoning_text.delta' : 'response.output_text.delta', { ...place, delta: text }),
    closing:
      typedEvent('response.output_text.done', { ...place, text: part.text }) +
      typedEvent('response.content_part.done', { ...place, part }) +
      typedEvent('response.output_item.done', { output_index: 0, item }) +
      typedEvent(`response.${status}`, { response: whole }),
    whole,
  }
}
