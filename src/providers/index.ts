import { describeProvider, PROVIDER_NAMES, type ProviderName } from '../protocol/provider-names.ts'
import { aiGateway } from './ai-gateway.ts'
import { bankml } from './bankml.ts'
import { anthropic, openai, openaiResponses } from './compatible.ts'
import { gemini } from './gemini.ts'
import { llamacpp } from './llamacpp.ts'
import { ollama } from './ollama.ts'
import type { Provider } from './provider.ts'

const SPECS = {
  ollama,
  llamacpp,
  openai,
  'openai-responses': openaiResponses,
  anthropic,
  gemini,
  'ai-gateway': aiGateway,
  bankml,
}

export const PROVIDERS = Object.fromEntries(
  PROVIDER_NAMES.map((name) => [name, { ...SPECS[name], label: describeProvider(name).label }]),
) as Record<ProviderName, Provider>
