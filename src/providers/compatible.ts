import type { Dialect } from '../protocol/dialect.ts'
import { chatDialect } from '../protocol/dialects/chat.ts'
import { messagesDialect } from '../protocol/dialects/messages.ts'
import { responsesDialect } from '../protocol/dialects/responses.ts'
import { env } from '../support/env.ts'
import { asText } from '../support/json.ts'
import { isLlamaServer, listIds, llamaServer, modelEntries, OPENAI_ROUTES } from './llamacpp.ts'
import { ollamaServer } from './ollama.ts'
import { FIXED_SAMPLING, type ProviderSpec, type Server } from './provider.ts'

/** Connects to any server that speaks `dialect`. If it is Ollama or llama-server, its identity is read too. */
const connectAs =
  (dialect: Dialect): ProviderSpec['connect'] =>
  async (probe, { model, apiPath, selfHosted }) => {
    const models = await probe(`${apiPath}/models`)
    const entries = modelEntries(models.json)
    let daemon: Server | undefined
    if (isLlamaServer(models)) {
      daemon = await llamaServer(probe, model, models)
    } else if (selfHosted) {
      const version = (await probe('/api/version')).json
      if (asText(version.version)) daemon = await ollamaServer(probe, model, version)
    }
    return {
      dialect,
      builtInSystem: daemon?.builtInSystem,
      closesSockets: daemon?.closesSockets,
      aliases: daemon?.aliases,
      isRelay: daemon?.isRelay,
      residency: isLlamaServer(models) && daemon?.residency ? { isLoaded: daemon.residency.isLoaded } : undefined,
      models: async () => listIds(entries),
      identity: daemon?.identity ?? (async () => ({})),
    }
  }

export const openai: ProviderSpec = {
  defaultUrl: 'https://api.openai.com/v1',
  urlFromEnv: () => env('OPENAI_BASE_URL'),
  urlIsApi: true,
  keyVariable: 'OPENAI_API_KEY',
  headersFromEnv: () => ({
    'openai-organization': env('OPENAI_ORG_ID') ?? env('OPENAI_ORGANIZATION'),
    'openai-project': env('OPENAI_PROJECT_ID'),
  }),
  authHeaders(key, host): Record<string, string> {
    if (!key) return {}
    return { authorization: `Bearer ${key}`, ...(/\.azure\.(com|us|cn)$/.test(host) && { 'api-key': key }) }
  },
  startHint: 'Check that it is running, and give its address in `url` or OPENAI_BASE_URL.',
  defaults: FIXED_SAMPLING,
  lacks: ['contextLength'],
  routes: OPENAI_ROUTES,
  connect: connectAs(chatDialect),
}

export const openaiResponses: ProviderSpec = {
  ...openai,
  defaults: { temperature: 0, seed: null },
  lacks: ['contextLength', 'seed'],
  routes: undefined,
  connect: connectAs(responsesDialect),
}

export const anthropic: ProviderSpec = {
  defaultUrl: 'https://api.anthropic.com',
  urlFromEnv: () => env('ANTHROPIC_BASE_URL'),
  keyVariable: 'ANTHROPIC_API_KEY',
  headersFromEnv() {
    const token = env('ANTHROPIC_AUTH_TOKEN')
    return { authorization: token && `Bearer ${token}` }
  },
  authHeaders: (key) => ({ 'anthropic-version': '2023-06-01', ...(key && { 'x-api-key': key }) }),
  startHint: 'Check the network, or give the address in `url` or ANTHROPIC_BASE_URL.',
  defaults: { temperature: null, seed: null },
  lacks: ['contextLength', 'seed'],
  connect: connectAs(messagesDialect),
}
