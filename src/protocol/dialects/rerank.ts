import { asList, type JsonObject } from '../../support/json.ts'
import type { Dialect } from '../dialect.ts'
import { rankDocuments, readScores, SCORING, writeUsage, writeWhole } from './scoring.ts'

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

  write: (script, { model, body }) =>
    writeWhole({
      model,
      results: rankDocuments(body.query, listDocuments(body), body.top_n, 'relevance_score'),
      usage: writeUsage(script),
    }),
}
