import type { JsonObject } from '../../support/json.ts'
import type { Dialect } from '../dialect.ts'
import { hasInput, modelInBody } from '../request-parts.ts'
import { madeUpVector, readScores, SCORING, writeUsage, writeWhole } from '../scoring.ts'
import type { Asking } from '../script.ts'

/** llama-server's own route says `content`, and Ollama's older one `prompt`. */
const readInput = (body: JsonObject) => body.input ?? body.content ?? body.prompt

const listVectors = ({ body }: Asking) => [readInput(body)].flat().map(madeUpVector)

/** OpenAI's embeddings, which llama-server, vLLM and Ollama's /v1 serve too. */
export const embeddingsDialect: Dialect = {
  ...SCORING,
  label: "OpenAI's list of embeddings",
  kind: 'embedding',
  provider: 'openai',
  route: /(?<!\/api)\/embeddings$/,
  descriptive: ['embedding'],

  build: ({ model, input }, apiPath) => ({ path: `${apiPath}/embeddings`, body: { model, input } }),
  isCall: ({ body }) => hasInput(embeddingsDialect.prompt(body)),
  prompt: (body) => [undefined, readInput(body), undefined],

  read(frame, atMs, answer) {
    const hasVectors = [frame.data, frame.embeddings, frame.embedding, frame.list].some(Array.isArray)
    return hasVectors && readScores(frame, atMs, answer)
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

  build: ({ model, input }) => ({ path: '/api/embed', body: { model, input } }),
  isCall: (call) => modelInBody(call) !== null && embeddingsDialect.isCall(call),

  write(script, asking) {
    const embeddings = listVectors(asking)
    if (asking.path.endsWith('/embeddings')) return writeWhole({ embedding: embeddings[0] })
    return writeWhole({ model: asking.model, embeddings, prompt_eval_count: script.promptTokens })
  },
  writeError: (message) => ({ body: { error: message } }),
}
