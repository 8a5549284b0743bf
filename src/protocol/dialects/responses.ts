import { asList, asObject, asText, type JsonObject } from '../../support/json.ts'
import { type Answer, addOutput, errorText, type FrameContent, noteStatus, updateAnswer } from '../answer.ts'
import { readContent } from '../content.ts'
import type { Dialect } from '../dialect.ts'
import { writeResponse } from '../fake-answers/responses-writer.ts'
import { typedError } from '../fake-answers/script.ts'
import { prefixing } from '../prompt/cache-prefix.ts'
import { hasInput, modelInBody, readSettings, streamsWhenAsked } from '../prompt/request-parts.ts'
import { readUsage } from '../usage.ts'

const storedPrompt = (body: JsonObject) => asText(asObject(body.prompt).id)

export const responsesDialect: Dialect = {
  label: "OpenAI's Responses events",
  kind: 'generation',
  provider: 'openai-responses',
  route: /\/responses$/,
  framing: 'sse',
  ending: /"(response\.)?(completed|incomplete|done)"/,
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

  read,
  write: writeResponse,
  writeError: (message, type) => ({ body: { ...typedError(message, type), message }, event: 'error' }),
}

function readDelta(type: string, text: string | null): FrameContent {
  if (type.includes('reasoning_summary')) return { reasoning: text, summary: true }
  if (type.includes('reasoning')) return { reasoning: text }
  // Text, a refusal, or what the model writes for a tool: arguments, code or a command.
  return /audio(?!.*transcript)|output_content/.test(type) ? {} : { text }
}

/** Reads items that arrive complete in their last event, with no deltas before it. */
function readWhole(items: unknown[], atMs: number, answer: Answer): void {
  if (answer.isItemStreamed) return
  const chunks = answer.outputs.length
  addOutput(answer, atMs, readContent({ content: items }))
  answer.isItemStreamed = answer.outputs.length > chunks
}

function readEnd(response: JsonObject, ending: string | undefined, atMs: number, answer: Answer): void {
  const status = ending === 'failed' ? ending : (asText(response.status) ?? ending ?? 'completed')
  if (answer.outputs.length === 0) addOutput(answer, atMs, readContent({ content: asList(response.output) }))
  // An event that ends the stream may carry a stale status.
  noteStatus(answer, ending && status === 'in_progress' ? ending : status)
  updateAnswer(answer, {
    error: errorText(response.error) ?? (status === 'failed' ? 'the response failed' : null),
    finishReason: asText(asObject(response.incomplete_details).reason),
    model: asText(response.model),
  })
  readUsage(response.usage, answer)
  answer.hasUnpriced ||= asList(response.output).map(asObject).some(isBilledTool)
}

const BILLED_TOOLS = /^((web|file|x)_search|code_interpreter|image_generation)_call$|^shell_call_output$/

/** A shell is billed only if it runs in a hosted container. */
const isBilledTool = ({ type, environment }: JsonObject) =>
  BILLED_TOOLS.test(String(type)) || String(asObject(environment).type).startsWith('container')

function read(frame: JsonObject, atMs: number, answer: Answer): boolean {
  if (frame.object === 'response') {
    readEnd(frame, undefined, atMs, answer)
    return true
  }
  const [, type] = /^response\.(.*)/.exec(asText(frame.type) ?? '') ?? []
  if (!type) return false
  if (type.endsWith('.delta')) {
    const chunks = answer.outputs.length
    addOutput(answer, atMs, readDelta(type, asText(frame.delta)))
    answer.isItemStreamed ||= answer.outputs.length > chunks
    answer.reasoningSummarised ||= type.includes('reasoning_summary')
  } else if (type === 'output_item.added') answer.isItemStreamed = false
  else if (type === 'function_call_arguments.done') readWhole([{ ...frame, type: 'function_call' }], atMs, answer)
  else if (type === 'output_item.done' && asObject(frame.item).type !== 'reasoning')
    readWhole([frame.item], atMs, answer)
  else if (/^(completed|incomplete|failed|cancelled|done)$/.test(type))
    readEnd(asObject(frame.response), type, atMs, answer)
  return true
}
