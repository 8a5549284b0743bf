import { asAmount, asList, asObject, asText, isObject, type JsonObject, parseJson } from '../../support/json.ts'
import { type Answer, addOutput, errorText, type FrameContent, noteCount, noteStatus, updateAnswer } from '../answer.ts'
import { readContent } from '../content.ts'
import type { Dialect } from '../dialect.ts'
import { type Block, callsTools, enclose, listBlocks, makeId, wasCut } from '../fake-answers/script.ts'
import { frameText } from '../frames.ts'
import { prefixContent } from '../prompt/cache-prefix.ts'
import { hasInput, modelInBody, readSettings, streamsWhenAsked } from '../prompt/request-parts.ts'
import { readGeminiUsage } from './gemini.ts'

/** A request names either a model or one of Google's agents. */
const readModel: Dialect['model'] = (call) => modelInBody(call) ?? asText(call.body.agent)

/** The input is a text, one content part, a list of parts, or a list of steps. */
function listSteps({ input }: JsonObject): JsonObject[] {
  const items = [input ?? []].flat().map((item) => (isObject(item) ? item : { type: 'text', text: item }))
  const areParts =
    items.length > 0 && items.every(({ type }) => /^(text|image|audio|video|document)$/.test(String(type)))
  return areParts ? [{ type: 'user_input', content: items }] : items
}

const event = (event_type: string, frame: JsonObject) =>
  frameText('sse', JSON.stringify({ event_type, ...frame }), event_type)

/** Gemini's Interactions API, whose requests and answers are lists of steps. */
export const interactionsDialect: Dialect = {
  label: "Gemini's interaction events",
  kind: 'generation',
  provider: 'gemini',
  route: /(?<=\/v1\w*(\/projects\/.+)?)\/interactions$/,
  framing: 'sse',
  ending: /"(interaction\.)?(completed|incomplete|requires_action)"/,
  descriptive: ['event_type', 'created', 'updated', 'agent', 'modality', 'resolution'],

  build: ({ model, system, input, maxTokens, temperature, seed }, apiPath) => ({
    path: `${apiPath}/interactions`,
    body: {
      model,
      system_instruction: system,
      input,
      generation_config: { max_output_tokens: maxTokens, temperature, seed },
      stream: true,
    },
  }),
  isCall: (call) =>
    readModel(call) !== null && (hasInput(interactionsDialect.prompt(call.body)) || 'continuation_token' in call.body),
  model: readModel,
  isStreamed: streamsWhenAsked,
  translate({ body }) {
    const { tool_choice: choice, ...generation_config } = asObject(body.generation_config)
    const { mode = choice, tools } = asObject(asObject(choice).allowed_tools)
    const format = [body.response_format].flat().map(asObject)
    const { schema, mime_type } = format.find(({ type }) => type === 'text') ?? {}
    return {
      ...body,
      input: listSteps(body).map(({ result, ...step }) => (result ? { ...step, content: result } : step)),
      generation_config,
      tool_choice: mode === 'any' ? { type: mode, name: asList(tools)[0] } : choice,
      response_format: schema || mime_type === 'application/json' ? { type: 'json', schema } : body.response_format,
    }
  },
  settings: (body) =>
    readSettings(asObject(body.generation_config), asObject(body.generation_config).max_output_tokens),
  prompt: (body) => [body.system_instruction, listSteps(body), body.tools],
  withPrefix(body, prefix) {
    if (body.system_instruction) return { ...body, system_instruction: prefixContent(body.system_instruction, prefix) }
    const [first, ...rest] = listSteps(body)
    // A tool's result continues a stored interaction, whose start cannot be changed.
    if (!first?.content) return body
    return { ...body, input: [{ ...first, content: prefixContent(first.content, prefix) }, ...rest] }
  },

  read,

  write(script, asking) {
    const { promptTokens, cachedTokens, outputTokens, reasoningTokens } = script
    const head = { id: makeId('v1_', asking), object: 'interaction', model: asking.model, created: asking.createdAt }
    const interaction = {
      ...head,
      status: wasCut(script) ? 'incomplete' : callsTools(script) ? 'requires_action' : 'completed',
      usage: {
        total_input_tokens: promptTokens ?? 0,
        total_cached_tokens: cachedTokens ?? 0,
        total_output_tokens: (outputTokens ?? 0) - (reasoningTokens ?? 0),
        total_thought_tokens: reasoningTokens ?? 0,
        total_tokens: (promptTokens ?? 0) + (outputTokens ?? 0),
      },
    }
    const steps = listBlocks(script).map(writeStep)
    return {
      opening: event('interaction.created', { interaction: { ...head, status: 'in_progress' } }),
      chunks: steps.flatMap(({ empty, deltas }, index) =>
        enclose(
          event('step.start', { index, step: empty }),
          deltas.map((delta) => event('step.delta', { index, delta })),
          event('step.stop', { index }),
        ),
      ),
      closing: event('interaction.completed', { interaction }),
      whole: { ...interaction, steps: steps.map(({ empty, content }) => ({ ...empty, ...content })) },
    }
  },
  writeError: (message, code) => ({ body: { event_type: 'error', error: { code, message } }, event: 'error' }),
}

/** A step as it starts, its deltas, and the fields that they fill. */
function writeStep({ text, pieces, reasoning, tool }: Block) {
  const asPart = (text: string) => ({ type: 'text', text })
  if (tool) {
    const deltas = pieces.map((piece) => ({ type: 'arguments_delta', arguments: piece }))
    return { empty: { type: 'function_call', ...tool, arguments: {} }, deltas, content: { arguments: parseJson(text) } }
  }
  if (!reasoning)
    return { empty: { type: 'model_output' }, deltas: pieces.map(asPart), content: { content: [asPart(text)] } }
  const deltas = pieces.map((piece) => ({ type: 'thought_summary', content: asPart(piece) }))
  return { empty: { type: 'thought' }, deltas, content: { summary: [asPart(text)] } }
}

/** Reads whole steps, or one step's start or delta. The results of hosted tools are not the model's output. */
function readSteps(steps: unknown[], answer: Answer): FrameContent {
  const content = steps.map(asObject).flatMap((step): JsonObject | [] => {
    const type = String(step.type)
    answer.hasUnpriced ||= /^(google_search|google_maps|retrieval)_call$/.test(type)
    answer.error ??= type === 'model_output' ? errorText(step.error) : null
    if (type.startsWith('thought')) return { ...step, thought: true }
    if (type === 'arguments_delta') return { text: step.arguments }
    return /^(text|model_output|\w+_call)$/.test(type) ? step : []
  })
  return readContent({ content })
}

function readCounts(given: unknown, answer: Answer): void {
  if (!isObject(given)) return
  const names = ['input', 'tool_use', 'cached', 'output', 'thought']
  const counts = [...names.map((name) => given[`total_${name}_tokens`]), given.total_tokens]
  readGeminiUsage(counts, [given.input_tokens_by_modality, given.output_tokens_by_modality], answer)
  answer.hasUnpriced ||= asList(given.grounding_tool_count).some((tool) => asAmount(asObject(tool).count))
}

function read(frame: JsonObject, atMs: number, answer: Answer): boolean {
  const type = asText(frame.event_type)
  if (type ? !/^(interaction|step)\./.test(type) : !frame.status || !(frame.id || frame.steps)) return false
  const interaction = type ? asObject(frame.interaction) : frame
  const chunks = answer.outputs.length
  const step = asObject(frame.step)
  // A tool call's step starts with empty arguments, unless the whole call arrives at once.
  const isOpening = step.type === 'function_call' && Object.keys(asObject(step.arguments)).length === 0
  const steps = [frame.delta, !isOpening && step, ...(chunks === 0 ? asList(interaction.steps) : [])]
  addOutput(answer, atMs, readSteps(steps, answer))
  readCounts(interaction.usage ?? frame.usage ?? asObject(frame.metadata).total_usage, answer)
  if (frame.delta) noteCount(answer, chunks, asObject(frame.metadata).total_usage ? answer.usage?.output : null)
  const error = errorText(asList(interaction.errors)[0])
  updateAnswer(answer, { model: asText(interaction.model), reasoningSummarised: true })
  if (!type || type === 'interaction.completed') noteStatus(answer, asText(interaction.status) ?? 'completed')
  if (answer.finishReason === 'failed') answer.error ??= error
  return true
}
