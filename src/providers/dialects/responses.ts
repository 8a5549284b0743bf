import { asAmount, asList, asObject, asText, type JsonObject } from '../../support/json.ts'
import { type Answer, addOutput, learn } from '../answer.ts'
import { type Dialect, errorText } from './dialect.ts'

const ANSWER_DELTA = /^response\.(output_text|refusal|function_call_arguments|custom_tool_call_input)\.delta$/

/** OpenAI's Responses API. */
export const responsesDialect: Dialect = {
  name: 'responses',
  label: "OpenAI's Responses events",
  framing: 'sse',
  route: /\/responses$/,

  request: ({ model, system, input, maxTokens, temperature }) => ({
    route: '/responses',
    body: { model, instructions: system, input, max_output_tokens: maxTokens, temperature, stream: true },
  }),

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
