import { geminiEmbedDialect } from '../protocol/dialects/embeddings.ts'
import { geminiDialect } from '../protocol/dialects/gemini.ts'
import { env } from '../support/env.ts'
import { asList, asObject, asText } from '../support/json.ts'
import { FIXED_SAMPLING, type ProviderSpec } from './provider.ts'

export const gemini: ProviderSpec = {
  defaultUrl: 'https://generativelanguage.googleapis.com',
  urlFromEnv: () => env('GOOGLE_GEMINI_BASE_URL'),
  apiPath: '/v1beta',
  keyVariable: 'GEMINI_API_KEY',
  keyFromEnv: () => env('GOOGLE_API_KEY') ?? env('GEMINI_API_KEY'),
  authHeaders: (key): Record<string, string> => (key ? { 'x-goog-api-key': key } : {}),
  startHint: 'Check the network, or give the address in `url` or GOOGLE_GEMINI_BASE_URL.',
  defaults: FIXED_SAMPLING,
  lacks: ['contextLength'],
  routes: { embeddings: geminiEmbedDialect },
  async connect(probe, { apiPath }) {
    const { json } = await probe(`${apiPath}/models?pageSize=1000`)
    const names = asList(json.models).flatMap((entry) => asText(asObject(entry).name)?.replace(/^models\//, '') ?? [])
    return { dialect: geminiDialect, isRelay: true, models: async () => names, identity: async () => ({}) }
  },
}
