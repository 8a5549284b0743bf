import { chatDialect } from '../protocol/dialects/chat.ts'
import { describeProvider } from '../protocol/provider-names.ts'
import { env } from '../support/env.ts'
import { asAmount, asList, asObject, asText, type JsonObject } from '../support/json.ts'
import { type Probe, type Provider, REPEATABLE, type Server } from './provider.ts'

/** The entries of an OpenAI-style model list. */
export const listed = (json: JsonObject): JsonObject[] => asList(json.data).map(asObject)

export const listIds = (entries: JsonObject[]): string[] => entries.flatMap(({ id }) => asText(id) ?? [])

/** llama-server, given its answer to /v1/models. */
export function llamaServer(probe: Probe, model: string, entries: JsonObject[]): Server {
  const isOurs = (entry: JsonObject) => entry.id === model || asList(entry.aliases).includes(model)
  // Only a router gives its models a state, and only a router can unload.
  const router = entries.some(({ status }) => asObject(status).value)
  return {
    dialect: chatDialect,
    cacheSwitch: (on) => ({ cache_prompt: on }),
    closesSockets: true,
    lacksModel: router && !entries.some(isOurs),
    models: async () => listIds(entries),

    async identity() {
      const { json, ok } = await probe(router ? `/props?model=${encodeURIComponent(model)}&autoload=false` : '/props')
      return {
        server: ok ? 'llama.cpp' : null,
        serverVersion: asText(json.build_info),
        contextLength: asAmount(asObject(json.default_generation_settings).n_ctx) || null,
      }
    },

    residency: router
      ? {
          async isLoaded() {
            const state = asObject(listed((await probe('/models')).json).find(isOurs)?.status).value
            return state ? state !== 'unloaded' : null
          },
          // A 400 says that it was not loaded, which is as good.
          unload: async () => void (await probe('/models/unload', { model })),
        }
      : undefined,
  }
}

export const llamacpp: Provider = {
  label: describeProvider('llamacpp').label,
  defaultUrl: 'http://127.0.0.1:8080',
  urlFromEnv() {
    const [host, port] = [env('LLAMA_ARG_HOST'), env('LLAMA_ARG_PORT')]
    const name = host?.includes(':') && !host.startsWith('[') ? `[${host}]` : host
    return host || port ? `http://${name ?? '127.0.0.1'}:${port ?? 8080}` : undefined
  },
  keyVariable: 'LLAMA_API_KEY',
  startHint: 'Start it with `llama-server -m MODEL.gguf`, or give its address in `url` (newer builds use port 9931).',
  defaults: REPEATABLE,
  lacks: ['contextLength'],
  connect: async (probe, { model }) => llamaServer(probe, model, listed((await probe('/v1/models')).json)),
}
