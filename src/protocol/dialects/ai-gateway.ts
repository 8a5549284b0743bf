// Vercel's AI Gateway, which the AI SDK calls for every model that is given as a string.

import { asAmount, asList, asObject, asText, type JsonObject } from '../../support/json.ts'
import { type Answer, addOutput, type FrameContent, updateAnswer } from '../answer.ts'
import type { Dialect } from '../dialect.ts'
import { callsTools, dataEvent, enclose, listBlocks, makeId, typedError, wasCut } from '../fake-answers/script.ts'
import { describeGivingUp } from '../finish-answer.ts'
import { translateCallOptions } from '../prompt/ai-sdk-options.ts'
import { prefixing } from '../prompt/cache-prefix.ts'
import { hasInput, isSystemTurn, readSettings, turnsWithSystem } from '../prompt/request-parts.ts'
import { readUsage } from '../usage.ts'
import type { WireCall } from '../wire-call.ts'
import { madeUpVector, rankDocuments, readScores, SCORING, writeWhole } from './scoring.ts'

const COST_FIELDS = ['cost', 'gatewayCost', 'inferenceCost', 'marketCost']

const readModel = ({ headers }: WireCall) => asText(headers?.['ai-language-model-id'] ?? headers?.['ai-model-id'])

const isStreamed = ({ headers }: WireCall) => headers?.['ai-language-model-streaming'] === 'true'

const GATEWAY = {
  provider: 'ai-gateway',
  model: readModel,
  isStreamed,
  translate: (call) => translateCallOptions(readModel(call), isStreamed(call), call.body),
  writeError: (message, type) => ({
    body: typedError(message, type === 'rate_limit_error' ? 'rate_limit_exceeded' : 'internal_server_error'),
  }),
} satisfies Partial<Dialect>

const buildCall = (kind: string, apiPath: string, headers: Record<string, string>, body: JsonObject): WireCall => ({
  path: `${apiPath}/${kind}-model`,
  headers: { ...headers, 'ai-gateway-protocol-version': '0.0.1', [`ai-${kind}-model-specification-version`]: '4' },
  body,
})

export const gatewayDialect: Dialect = {
  ...GATEWAY,
  label: "the AI Gateway's stream parts",
  kind: 'generation',
  route: /\/language-model$/,
  framing: 'sse',
  ending: /"finishReason"/,
  descriptive: [
    ...COST_FIELDS,
    'finishReason',
    'unified',
    'raw',
    'modelId',
    'timestamp',
    'toolCallId',
    'sourceType',
    'mediaType',
  ],

  build(ask, apiPath) {
    const prompt = turnsWithSystem(ask).map((turn) =>
      typeof turn.content === 'string' && !isSystemTurn(turn)
        ? { ...turn, content: [{ type: 'text', text: turn.content }] }
        : turn,
    )
    const body = { prompt, maxOutputTokens: ask.maxTokens, temperature: ask.temperature, seed: ask.seed }
    const headers = { 'ai-language-model-id': ask.model, 'ai-language-model-streaming': 'true' }
    return buildCall('language', apiPath, headers, body)
  },
  isCall: (call) => readModel(call) !== null && hasInput(gatewayDialect.prompt(call.body)),
  settings: (body) => readSettings(body, body.maxOutputTokens),
  prompt: (body) => [body.instructions, body.messages ?? body.prompt, body.tools],
  withPrefix: prefixing({ input: 'prompt' }),

  read,

  write(script, asking) {
    const { promptTokens, cachedTokens, cacheWriteTokens, outputTokens, reasoningTokens } = script
    const response = { id: makeId('gen_', asking), modelId: asking.model }
    const unified = wasCut(script) ? 'length' : callsTools(script) ? 'tool-calls' : 'stop'
    const end = {
      finishReason: { unified, raw: unified },
      usage: {
        inputTokens: {
          total: promptTokens ?? undefined,
          noCache: promptTokens ? promptTokens - (cachedTokens ?? 0) - (cacheWriteTokens ?? 0) : undefined,
          cacheRead: cachedTokens ?? undefined,
          cacheWrite: cacheWriteTokens ?? undefined,
        },
        outputTokens: {
          total: outputTokens ?? undefined,
          text: outputTokens ? outputTokens - (reasoningTokens ?? 0) : undefined,
          reasoning: reasoningTokens ?? undefined,
        },
      },
    }
    const parts = listBlocks(script).map(({ text, pieces, reasoning, tool }, i) => {
      const type = tool ? 'tool-input' : reasoning ? 'reasoning' : 'text'
      const event = (phase: string, frame?: JsonObject) =>
        dataEvent({ type: `${type}-${phase}`, id: tool?.id ?? String(i), ...frame })
      const call = tool && { type: 'tool-call', toolCallId: tool.id, toolName: tool.name, input: text }
      const chunks = enclose(
        event('start', { toolName: tool?.name }),
        pieces.map((delta) => event('delta', { delta })),
        event('end') + (call ? dataEvent(call) : ''),
      )
      return { chunks, whole: call ?? { type, text } }
    })
    return {
      opening:
        dataEvent({ type: 'stream-start', warnings: [] }) + dataEvent({ type: 'response-metadata', ...response }),
      chunks: parts.flatMap(({ chunks }) => chunks),
      closing: dataEvent({ type: 'finish', ...end }),
      whole: { content: parts.map(({ whole }) => whole), ...end, response, warnings: [] },
    }
  },
}

/** Amounts are decimal strings. With the user's own provider key, the gateway bills only its surcharges. */
function readCost({ providerMetadata }: JsonObject, answer: Answer): void {
  const stated = asObject(asObject(providerMetadata).gateway)
  const [cost, withSurcharges, inference, market] = COST_FIELDS.map((name) =>
    asAmount(Number.parseFloat(String(stated[name]))),
  )
  const billed = Math.max(cost ?? 0, withSurcharges ?? 0)
  if (inference ?? cost) answer.costUsd = billed
  else if (typeof market === 'number') answer.costUsd = billed + market
  else answer.feeUsd = billed
}

function readParts(parts: JsonObject[], answer: Answer): FrameContent {
  const join = (pattern: RegExp) =>
    parts
      .map((part) => (pattern.test(String(part.type)) && asText(part.delta ?? part.text ?? part.input)) || '')
      .join('')
  answer.hasUnpriced ||= parts.some(
    ({ type, providerExecuted }) => providerExecuted || /^(source|file)$/.test(String(type)),
  )
  return { text: join(/^(text|tool-input-delta|tool-call)/), reasoning: join(/^reasoning/) }
}

function readEnd(frame: JsonObject, answer: Answer): void {
  const { unified = frame.finishReason, raw } = asObject(frame.finishReason)
  const usage = asObject(frame.usage)
  const [input, output] = [asObject(usage.inputTokens), asObject(usage.outputTokens)]
  // Version 5 of the SDK has plain numbers here, and the finish reason as a string.
  const counts = {
    prompt_tokens: input.total ?? usage.inputTokens,
    cached_tokens: input.cacheRead ?? usage.cachedInputTokens,
    cache_write_tokens: input.cacheWrite,
    completion_tokens: output.total ?? usage.outputTokens,
    reasoning_tokens: output.reasoning ?? usage.reasoningTokens,
  }
  // The provider's own usage says how long a cache write is kept, and at which tier the call was billed.
  readUsage({ ...asObject(usage.raw), input_tokens: undefined, total_tokens: usage.totalTokens, ...counts }, answer)
  readCost(frame, answer)
  updateAnswer(answer, {
    done: true,
    finishReason: asText(unified),
    error: describeGivingUp(asText(raw)),
    model: asText(asObject(frame.response).modelId),
  })
}

function read(frame: JsonObject, atMs: number, answer: Answer): boolean {
  const type = asText(frame.type)
  const parts = type ? [frame] : asList(frame.content).map(asObject)
  const isEnd = type === 'finish' || (!type && frame.finishReason !== undefined)
  // A streamed tool call comes once more as a whole.
  const content = readParts(parts, answer)
  if (type !== 'tool-call' || !answer.isItemStreamed) addOutput(answer, atMs, content)
  answer.isItemStreamed ||= type === 'tool-input-delta'
  answer.reasoningSummarised = true
  if (type === 'response-metadata') answer.model = asText(frame.modelId) ?? answer.model
  if (isEnd) readEnd(frame, answer)
  return isEnd || /^(stream|text|reasoning|tool)-/.test(type ?? '')
}

const readList =
  (field: string): Dialect['read'] =>
  (frame, atMs, answer) => {
    const list = frame[field]
    readCost(frame, answer)
    return Array.isArray(list) && readScores(frame, list.length, atMs, answer)
  }

export const gatewayEmbedDialect: Dialect = {
  ...SCORING,
  ...GATEWAY,
  label: "the AI Gateway's list of embeddings",
  kind: 'embedding',
  route: /\/embedding-model$/,
  descriptive: COST_FIELDS,

  build: ({ model, input, texts }, apiPath) =>
    buildCall('embedding', apiPath, { 'ai-model-id': model }, { values: texts ?? [input] }),
  isCall: (call) => readModel(call) !== null && asList(call.body.values).length > 0,
  prompt: (body) => [undefined, body.values, undefined],

  read: readList('embeddings'),
  write: ({ promptTokens }, { body }) =>
    writeWhole({
      embeddings: asList(body.values).map((text) => madeUpVector(text, body.dimensions ?? body.output_dimensionality)),
      usage: { tokens: promptTokens },
    }),
}

const listDocuments = (body: JsonObject) => asList(asObject(body.documents).values)

/** The gateway counts no tokens for a rerank call. */
export const gatewayRerankDialect: Dialect = {
  ...gatewayEmbedDialect,
  label: "the AI Gateway's ranking",
  kind: 'rerank',
  route: /\/reranking-model$/,

  build({ model, input, texts }, apiPath) {
    const body = { query: input, documents: { type: 'text', values: texts ?? [input] } }
    return buildCall('reranking', apiPath, { 'ai-model-id': model }, body)
  },
  isCall: (call) => readModel(call) !== null && listDocuments(call.body).length > 0,
  prompt: (body) => [undefined, [body.query, ...listDocuments(body)], undefined],

  read: readList('ranking'),
  write: (_script, { body }) =>
    writeWhole({ ranking: rankDocuments(body.query, listDocuments(body), body.topN, 'relevanceScore') }),
}
