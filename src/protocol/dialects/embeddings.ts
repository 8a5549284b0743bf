import { asList, asObject, type JsonObject } from '../../support/json.ts'
import type { Dialect } from '../dialect.ts'
import type { FakeRequest } from '../fake-answers/script.ts'
import { hasInput, modelInBody, readSettings } from '../prompt/request-parts.ts'
import { geminiDialect } from './gemini.ts'
import { madeUpVector, readScores, SCORING, writeUsage, writeWhole } from './scoring.ts'

/** llama-server's native route uses `content`, and Ollama's older route uses `prompt`. */
const readInput = (body: JsonObject) => body.input ?? body.content ?? body.prompt

function listVectors({ body }: FakeRequest): number[][] {
  const input = readInput(body)
  // A list of numbers is one text, in token ids.
  const texts = Array.isArray(input) && typeof input[0] !== 'number' ? input : [input]
  return texts.map((text) => madeUpVector(Array.isArray(text) ? text.join(' ') : text, body.dimensions))
}

/** OpenAI's embeddings, which llama-server, vLLM and Ollama's /v1 serve too. */
export const embeddingsDialect: Dialect = {
  ...SCORING,
  label: "OpenAI's list of embeddings",
  kind: 'embedding',
  provider: 'openai',
  route: /(?<!\/api)\/embeddings$/,
  descriptive: ['embedding'],

  // Asks for base64, because a full batch of floats as text would exceed the answer size limit.
  build: ({ model, input, texts }, apiPath) => ({
    path: `${apiPath}/embeddings`,
    body: { model, input: texts ?? input, encoding_format: 'base64' },
  }),
  isCall: ({ body }) => hasInput(embeddingsDialect.prompt(body)),
  prompt: (body) => [undefined, readInput(body), undefined],

  read(frame, atMs, answer) {
    const vectors = [frame.data, frame.embeddings, frame.list, frame.embedding && [frame.embedding]].find(Array.isArray)
    if (vectors?.length === 0) answer.error = 'The answer holds no embedding.'
    return vectors !== undefined && readScores(frame, vectors.length, atMs, answer)
  },

  write(script, asking) {
    const packed = (vector: number[]) => Buffer.from(new Float32Array(vector).buffer).toString('base64')
    const data = listVectors(asking).map((vector, index) => ({
      object: 'embedding',
      index,
      embedding: asking.body.encoding_format === 'base64' ? packed(vector) : vector,
    }))
    return writeWhole({ object: 'list', model: asking.model, data, usage: writeUsage(script) })
  },
}

/** Ollama's /api/embed, and its older /api/embeddings, which counts no tokens. */
export const ollamaEmbedDialect: Dialect = {
  ...embeddingsDialect,
  label: "Ollama's list of embeddings",
  provider: 'ollama',
  route: /\/api\/embed(dings)?$/,
  setsContextLength: true,

  build: ({ model, input, texts, contextLength }) => ({
    path: '/api/embed',
    body: { model, input: texts ?? input, options: contextLength && { num_ctx: contextLength } },
  }),
  settings: (body) => readSettings({}, null, asObject(body.options).num_ctx),
  isCall: (call) => modelInBody(call) !== null && embeddingsDialect.isCall(call),

  write(script, asking) {
    const embeddings = listVectors(asking)
    if (asking.path.endsWith('/embeddings')) return writeWhole({ embedding: embeddings[0] })
    return writeWhole({ model: asking.model, embeddings, prompt_eval_count: script.promptTokens })
  },
  writeError: (message) => ({ body: { error: message } }),
}

const GEMINI_ROUTE = /\/models\/([^/]+)(?::|%3[Aa])(?:embedContent|batchEmbedContents)$/

const listGeminiRequests = (body: JsonObject) => (body.content ? [body] : asList(body.requests).map(asObject))

/** Gemini's embeddings. Some models report no token count. */
export const geminiEmbedDialect: Dialect = {
  ...embeddingsDialect,
  label: "Gemini's list of embeddings",
  provider: 'gemini',
  route: GEMINI_ROUTE,

  build({ model, input, texts }, apiPath) {
    const name = model.replace(/^models\//, '')
    const requests = (texts ?? [input]).map((text) => ({ model: `models/${name}`, content: { parts: [{ text }] } }))
    return { path: `${apiPath}/models/${encodeURIComponent(name)}:batchEmbedContents`, body: { requests } }
  },
  isCall: ({ body }) => listGeminiRequests(body).length > 0,
  model: ({ path }) => GEMINI_ROUTE.exec(path)?.[1] ?? null,
  prompt: (body) => [undefined, listGeminiRequests(body).map(({ content }) => content), undefined],

  write({ promptTokens }, { body }) {
    const embeddings = listGeminiRequests(body).map((one) => ({
      values: madeUpVector(one.content, one.outputDimensionality),
    }))
    const usageMetadata = { promptTokenCount: promptTokens }
    return writeWhole(body.content ? { embedding: embeddings[0], usageMetadata } : { embeddings, usageMetadata })
  },
  writeError: geminiDialect.writeError,
}
