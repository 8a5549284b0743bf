import type { ProviderName } from '../protocol/provider-names.ts'
import { bankml } from './bankml.ts'
import { anthropic, openai, openaiResponses } from './compatible.ts'
import { gemini } from './gemini.ts'
import { llamacpp } from './llamacpp.ts'
import { ollama } from './ollama.ts'
import type { Provider } from './provider.ts'

export const PROVIDERS: Record<ProviderName, Provider> = {
  ollama,
  llamacpp,
  openai,
  'openai-responses': openaiResponses,
  anthropic,
  gemini,
  bankml,
}
