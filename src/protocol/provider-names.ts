/** Each value of the `provider` option, with its name in reports and errors. */
const PROVIDERS = {
  ollama: { label: 'Ollama', isApi: false },
  llamacpp: { label: 'llama-server', isApi: false },
  openai: { label: 'OpenAI-compatible', isApi: true },
  'openai-responses': { label: 'OpenAI Responses', isApi: true },
  anthropic: { label: 'Anthropic', isApi: true },
  gemini: { label: 'Gemini', isApi: true },
  'ai-gateway': { label: 'AI Gateway', isApi: true },
  bankml: { label: 'bankML', isApi: false },
}

/** The kinds of server and API that the `provider` option accepts. */
export type ProviderName = keyof typeof PROVIDERS

export const PROVIDER_NAMES = Object.keys(PROVIDERS) as ProviderName[]

/** `isApi` means that many servers speak this API. The name may be unknown, if a later release stored it. */
export const describeProvider = (name: ProviderName): { label: string; isApi: boolean } =>
  PROVIDER_NAMES.includes(name) ? PROVIDERS[name] : { label: name, isApi: false }

/** Each value of the `endpoint` option. Without it, a provider's chat route is called. */
export const ROUTE_NAMES = ['completions', 'embeddings', 'rerank'] as const

export type RouteName = (typeof ROUTE_NAMES)[number]

/** Whether the route returns embeddings or scores instead of generated text. */
export const isScoring = (route: RouteName | null | undefined): boolean => route === 'embeddings' || route === 'rerank'
