/** Each value of the `provider` option, with its name in reports and errors. */
const PROVIDERS = {
  ollama: { label: 'Ollama', isApi: false },
  llamacpp: { label: 'llama-server', isApi: false },
  openai: { label: 'OpenAI-compatible', isApi: true },
  'openai-responses': { label: 'OpenAI Responses', isApi: true },
  anthropic: { label: 'Anthropic', isApi: true },
  gemini: { label: 'Gemini', isApi: true },
  bankml: { label: 'bankML', isApi: false },
}

export type ProviderName = keyof typeof PROVIDERS

export const PROVIDER_NAMES = Object.keys(PROVIDERS) as ProviderName[]

/** `isApi`: it names an API that other software speaks too. A stored result may name a provider of a later release. */
export const describeProvider = (name: ProviderName): { label: string; isApi: boolean } =>
  PROVIDER_NAMES.includes(name) ? PROVIDERS[name] : { label: name, isApi: false }

/** Each value of the `endpoint` option. Without it, a provider's chat route is called. */
export const ROUTE_NAMES = ['completions', 'embeddings', 'rerank'] as const

export type RouteName = (typeof ROUTE_NAMES)[number]

/** These answer with scores, and generate nothing. */
export const isScoring = (route: RouteName | null | undefined): boolean => route === 'embeddings' || route === 'rerank'
