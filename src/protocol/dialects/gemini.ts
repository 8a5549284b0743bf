import { asAmount, asList, asObject, asText, isObject, type JsonObject, parseJson } from '../../support/json.ts'
import { type Answer, addOutput, noteCount, noteFinish } from '../answer.ts'
import { readContent } from '../content.ts'
import type { Dialect, Message } from '../dialect.ts'
import {
  atItsEnd,
  type Block,
  countAllChoices,
  dataEvent,
  listBlocks,
  listChoices,
  makeId,
  wasCut,
} from '../fake-answers/script.ts'
import { hasInput, isSystemTurn, readSettings, turnsWithSystem } from '../prompt/request-parts.ts'
import { readServiceTier, readUsage } from '../usage.ts'

const ROUTE = /\/models\/([^/]+)(?::|%3[Aa])(?:streamG|g)enerateContent$/

/** A message may be in Gemini's format, with `parts`, or in the chat format, with `content`. */
const listParts = ({ parts, content }: Message & JsonObject) =>
  parts
    ? asList(parts)
    : [content].flat().map((part) => (isObject(part) ? { ...part, type: undefined } : { text: part }))

/** The API also accepts field names in snake case. */
const systemKey = (body: JsonObject) => ('system_instruction' in body ? 'system_instruction' : 'systemInstruction')

function prefixParts(content: unknown, prefix: string): JsonObject {
  const [first, ...rest] = [asObject(content).parts ?? []].flat().map(asObject)
  const opening =
    typeof first?.text === 'string' ? [{ ...first, text: prefix + first.text }] : [{ text: prefix }, first]
  return { ...asObject(content), parts: [...opening, ...rest].filter(Boolean) }
}

/** Gemini's native API, on Google AI Studio and Vertex. The path names the model and selects streaming. */
export const geminiDialect: Dialect = {
  label: "Gemini's content events",
  kind: 'generation',
  provider: 'gemini',
  route: ROUTE,
  framing: 'sse',
  ending: /"finishReason"/,
  descriptive: ['finishReason', 'modelVersion', 'blockReason', 'modality', 'serviceTier', 'trafficType'],

  build(ask, apiPath) {
    const all = turnsWithSystem(ask).map((turn) => ({ role: turn.role, parts: listParts({ ...turn }) }))
    const system = all.filter(isSystemTurn).flatMap(({ parts }) => parts)
    const spoken = all.filter((turn) => !isSystemTurn(turn))
    return {
      path: `${apiPath}/models/${encodeURIComponent(ask.model.replace(/^models\//, ''))}:streamGenerateContent`,
      query: '?alt=sse',
      body: {
        systemInstruction: system.length > 0 ? { parts: system } : undefined,
        contents: spoken.map(({ role, parts }) => ({ role: role === 'assistant' ? 'model' : role, parts })),
        generationConfig: { maxOutputTokens: ask.maxTokens, temperature: ask.temperature, seed: ask.seed },
      },
    }
  },
  isCall: ({ body }) => hasInput(geminiDialect.prompt(body)),
  model: ({ path }) => ROUTE.exec(path)?.[1]?.replace(/%3A/gi, ':').replace(/%2F/gi, '/') ?? null,
  isStreamed: ({ path }) => path.endsWith('streamGenerateContent'),
  settings(body) {
    const config = asObject(body.generationConfig ?? body.generation_config)
    return readSettings(config, config.maxOutputTokens ?? config.max_output_tokens)
  },
  prompt: (body) => [body[systemKey(body)], isObject(body.contents) ? [body.contents] : body.contents, body.tools],
  withPrefix(body, prefix) {
    const key = systemKey(body)
    if (body[key]) return { ...body, [key]: prefixParts(body[key], prefix) }
    const [first, ...rest] = [body.contents].flat()
    return { ...body, contents: [prefixParts(first, prefix), ...rest] }
  },

  read,

  write(script, asking) {
    const responseId = makeId('', asking)
    const indexes = listChoices(asking)
    const { promptTokens, cachedTokens, outputTokens, reasoningTokens } = countAllChoices(script, asking)
    const frame = (parts: JsonObject[], finishReason?: string) => ({
      candidates: indexes.map((index) => ({ content: { role: 'model', parts }, finishReason, index })),
      modelVersion: asking.model,
      responseId,
    })
    const last = (parts: JsonObject[]) => ({
      ...frame(parts, wasCut(script) ? 'MAX_TOKENS' : 'STOP'),
      usageMetadata: {
        promptTokenCount: promptTokens ?? undefined,
        cachedContentTokenCount: cachedTokens || undefined,
        candidatesTokenCount: (outputTokens ?? 0) - (reasoningTokens ?? 0) || undefined,
        thoughtsTokenCount: reasoningTokens || undefined,
        totalTokenCount: (promptTokens ?? 0) + (outputTokens ?? 0),
      },
    })
    const blocks = listBlocks(script)
    return {
      opening: '',
      chunks: blocks.flatMap((block) =>
        block.tool
          ? atItsEnd(block, dataEvent(frame([writePart(block)])))
          : block.pieces.map((text) => dataEvent(frame([writePart({ ...block, text })]))),
      ),
      closing: dataEvent(last([{ text: '' }])),
      whole: last(blocks.map(writePart)),
    }
  },
  writeError: (message, type) => ({
    body: {
      error:
        type === 'rate_limit_error'
          ? { code: 429, message, status: 'RESOURCE_EXHAUSTED' }
          : { code: 500, message, status: 'INTERNAL' },
    },
  }),
}

/**
 * `counts` are those of the prompt, hosted tools' prompts, the cache, the answer, the thoughts and the total. Gemini
 * omits a count that is 0. Audio, and any output other than text, costs more than the model's price for text.
 */
export function readGeminiUsage(counts: unknown[], [ofPrompt, ofAnswer]: unknown[], answer: Answer): void {
  const [prompt = 0, tools = 0, cached_tokens, said = 0, thoughts = 0, total_tokens] = counts.map(
    (n) => asAmount(n) ?? 0,
  )
  const totals = { prompt_tokens: prompt + tools, completion_tokens: said + thoughts, total_tokens }
  readUsage({ ...totals, cached_tokens, reasoning_tokens: thoughts }, answer)
  const has = (list: unknown, modality: RegExp) =>
    asList(list).some((one) => modality.test(`${asObject(one).modality}`))
  answer.hasUnpriced ||= has(ofPrompt, /audio/i) || has(ofAnswer, /audio|image|video/i)
}

function readMetadata(metadata: JsonObject, answer: Answer): void {
  const names = ['prompt', 'toolUsePrompt', 'cachedContent', 'candidates', 'thoughts', 'total']
  const counts = names.map((name) => metadata[`${name}TokenCount`])
  readGeminiUsage(counts, [metadata.promptTokensDetails, metadata.candidatesTokensDetails], answer)
  readServiceTier(metadata, answer)
}

/** Searches of the web, of images, of Maps and of a Vertex data store are billed. A file search is not. */
function isGrounded({ webSearchQueries, imageSearchQueries, retrievalQueries, groundingChunks }: JsonObject): boolean {
  const hasPlace = asList(groundingChunks).some((chunk) => asObject(chunk).maps ?? asObject(chunk).web)
  return hasPlace || [webSearchQueries, imageSearchQueries, retrievalQueries].flatMap(asList).length > 0
}

function read(frame: JsonObject, atMs: number, answer: Answer): boolean {
  const { candidates, usageMetadata, promptFeedback } = frame
  if (!Array.isArray(candidates) && !isObject(usageMetadata) && !isObject(promptFeedback)) return false
  const chunks = answer.outputs.length
  for (const candidate of asList(candidates).map(asObject)) {
    const choice = asAmount(candidate.index) || undefined
    addOutput(answer, atMs, { ...readContent({ content: asObject(candidate.content).parts }), choice })
    noteFinish(answer, choice ?? 0, asText(candidate.finishReason))
    if (candidate.finishReason === 'OTHER') answer.error = 'The server gave up on the answer, and gave no reason.'
    answer.hasUnpriced ||= isGrounded(asObject(candidate.groundingMetadata))
  }
  const blocked = asText(asObject(promptFeedback).blockReason)
  if (blocked) answer.error = `The prompt was blocked: ${blocked}.`
  if (isObject(usageMetadata)) readMetadata(usageMetadata, answer)
  readUsage(frame.usage, answer)
  noteCount(answer, chunks, answer.usage?.output)
  answer.model = asText(frame.modelVersion) ?? answer.model
  answer.reasoningSummarised = true
  answer.done ||= answer.finishReason !== null && answer.openChoices.length === 0
  return true
}

function writePart({ text, reasoning, tool }: Omit<Block, 'pieces'>): JsonObject {
  return tool ? { functionCall: { ...tool, args: parseJson(text) } } : { text, thought: reasoning || undefined }
}
