import { bankml } from './bankml.ts'
import { anthropic, openai, openaiResponses } from './compatible.ts'
import { llamacpp } from './llamacpp.ts'
import { ollama } from './ollama.ts'
import type { Provider } from './provider.ts'

export const PROVIDER_NAMES = ['ollama', 'llamacpp', 'openai', 'openai-responses', 'anthropic', 'bankml'] as const

export type ProviderName = (typeof PROVIDER_NAMES)[number]

export const PROVIDERS: Record<ProviderName, Provider> = {
  ollama,
  llamacpp,
  openai,
  'openai-responses': openaiResponses,
  anthropic,
  bankml,
}
