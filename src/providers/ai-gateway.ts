import { gatewayDialect, gatewayEmbedDialect, gatewayRerankDialect } from '../protocol/dialects/ai-gateway.ts'
import { asList, asObject, asText } from '../support/json.ts'
import { FIXED_SAMPLING, type ProviderSpec } from './provider.ts'

export const aiGateway: ProviderSpec = {
  defaultUrl: 'https://ai-gateway.vercel.sh',
  apiPath: '/v4/ai',
  keyVariable: 'AI_GATEWAY_API_KEY',
  startHint: 'Check the network, or give the address in `url`.',
  defaults: FIXED_SAMPLING,
  lacks: ['contextLength'],
  routes: { embeddings: gatewayEmbedDialect, rerank: gatewayRerankDialect },
  async connect(probe, { apiPath }) {
    const { json } = await probe(`${apiPath}/config`)
    const names = asList(json.models).flatMap((entry) => asText(asObject(entry).id) ?? [])
    return { dialect: gatewayDialect, isRelay: true, models: async () => names, identity: async () => ({}) }
  },
}
