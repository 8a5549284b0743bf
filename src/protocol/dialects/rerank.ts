import { asAmount, asList, type JsonObject } from '../../support/json.ts'
import type { Dialect } from '../dialect.ts'
import { madeUpVector, readScores, SCORING, writeUsage, writeWhole } from './scoring.ts'

const listDocuments = (body: JsonObject) => asList(body.documents ?? body.texts)

/** The rerank route of llama-server, vLLM, Jina, Cohere and Voyage. With `texts`, the answer is a bare list. */
export const rerankDialect: Dialect = {
  ...SCORING,
  label: 'a list of rerank scores',
  kind: 'rerank',
  provider: 'openai',
  route: /\/rerank(ing)?$/,
  descriptive: [],

  build: ({ model, input, texts }, apiPath) => ({
    path: `${apiPath}/rerank`,
    body: { model, query: input, documents: texts ?? [input] },
  }),
  isCall: ({ body }) => body.query !== undefined && listDocuments(body).length > 0,
  prompt: (body) => [undefined, [body.query, ...listDocuments(body)], undefined],

  read(frame, atMs, answer) {
    const scores = [frame.results, frame.data, frame.list].find(Array.isArray)
    return scores !== undefined && readScores(frame, scores.length, atMs, answer)
  },

  write(script, { model, body }) {
    const query = madeUpVector(body.query)
    const score = (document: unknown) =>
      madeUpVector(document).reduce((total, value, i) => total + value * (query[i] ?? 0), 0)
    const results = listDocuments(body)
      .map((document, index) => ({ index, relevance_score: score(document) }))
      .sort((a, b) => b.relevance_score - a.relevance_score)
    return writeWhole({
      model,
      results: results.slice(0, asAmount(body.top_n) ?? undefined),
      usage: writeUsage(script),
    })
  },
}
