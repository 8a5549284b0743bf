import { asAmount, asList, asObject, asText, isObject, type JsonObject, parseJson } from '../../support/json.ts'
import { type Answer, addOutput, noteCount, noteFinish } from '../answer.ts'
import { readContent } from '../content.ts'
import type { Dialect, Message } from '../dialect.ts'
import { atItsEnd, type Block, dataEvent, listBlocks, makeId, wasCut } from '../fake-answers/script.ts'
import { hasInput, isSystemTurn, readSettings, turnsWithSystem } from '../prompt/request-parts.ts'
import { readUsage } from '../usage.ts'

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
  descriptive: ['finishReason', 'modelVersion', 'blockReason', 'modality'],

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
    const { promptTokens, cachedTokens, outputTokens, reasoningTokens } = script
    const frame = (parts: JsonObject[], finishReason?: string) => ({
      candidates: [{ content: { role: 'model', parts }, finishReason, index: 0 }],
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

/** Gemini omits counts that are 0. */
function readMetadata(metadata: JsonObject, answer: Answer): void {
  const count = (name: string) => asAmount(metadata[`${name}TokenCount`]) ?? 0
  const usage = {
    prompt_tokens: count('prompt') + count('toolUsePrompt'),
    cached_tokens: count('cachedContent'),
    completion_tokens: count('candidates') + count('thoughts'),
    reasoning_tokens: count('thoughts'),
    total_tokens: count('total'),
  }
  readUsage(usage, answer)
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
    answer.hasUnpriced ||= asList(asObject(candidate.groundingMetadata).webSearchQueries).length > 0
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
