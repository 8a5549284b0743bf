import { readPrompt } from '../protocol/costs/read-prompt.ts'
import { findDialect } from '../protocol/dialects/index.ts'
import { TOKEN_COUNT_ROUTE } from '../protocol/other-routes.ts'
import { asObject, type JsonObject, parseJson } from '../support/json.ts'

/** Answers a request to count tokens with an estimate. Returns `undefined` for any other route. */
export function countTokens(path: string, body: string): JsonObject | undefined {
  const isGemini = path.endsWith('countTokens')
  const generating = path.replace(TOKEN_COUNT_ROUTE, isGemini ? ':generateContent' : '')
  const dialect = generating !== path && findDialect(generating)
  if (!dialect) return undefined
  const asked = asObject(parseJson(body))
  const call = { path: generating, body: asObject(asked.generateContentRequest ?? asked) }
  const { tokens } = readPrompt(dialect, dialect.model(call), call.body)
  if (isGemini) return { totalTokens: tokens }
  return { ...(dialect.provider !== 'anthropic' && { object: 'response.input_tokens' }), input_tokens: tokens }
}
