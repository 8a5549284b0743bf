import { chatDialect } from '../protocol/dialects/chat.ts'
import { completionsDialect } from '../protocol/dialects/completions.ts'
import { embeddingsDialect } from '../protocol/dialects/embeddings.ts'
import { rerankDialect } from '../protocol/dialects/rerank.ts'
import { describeProvider } from '../protocol/provider-names.ts'
import { env } from '../support/env.ts'
import { asAmount, asList, asObject, asText, type JsonObject } from '../support/json.ts'
import { type Probe, type ProbeAnswer, type Provider, REPEATABLE, type Residency, type Server } from './provider.ts'

/** The entries of an OpenAI-style model list. */
export const listed = (json: JsonObject): JsonObject[] => asList(json.data).map(asObject)

export const listIds = (entries: JsonObject[]): string[] => entries.flatMap(({ id }) => asText(id) ?? [])

export const OPENAI_ROUTES = { completions: completionsDialect, embeddings: embeddingsDialect, rerank: rerankDialect }

/** `models` is an answer to /v1/models. */
export const namesLlama = ({ json, software }: ProbeAnswer): boolean =>
  software.includes('llama.cpp') || listed(json).some((entry) => entry.owned_by === 'llamacpp')

function routerResidency(probe: Probe, model: string, isOurs: (entry: JsonObject) => boolean): Residency {
  let isUnloading = false
  return {
    async isLoaded() {
      const state = asObject(listed((await probe('/models')).json).find(isOurs)?.status).value
      isUnloading &&= state !== 'unloaded'
      // A sleeping model's next call pays a load. Its process is still there, which an unload must wait for.
      return state ? state !== 'unloaded' && (state !== 'sleeping' || isUnloading) : null
    },
    async unload() {
      isUnloading = true
      // A 400 says that it was not loaded, which is as good.
      await probe('/models/unload', { model })
    },
  }
}

/** A server that is asked as llama-server, given its answer to /v1/models. It may be a gateway before one. */
export async function llamaServer(probe: Probe, model: string, models: ProbeAnswer): Promise<Server> {
  const entries = listed(models.json)
  const isOurs = (entry: JsonObject) => entry.id === model || asList(entry.aliases).includes(model)
  // Only a router gives its models a state, and only a router can unload.
  const router = entries.some(({ status }) => asObject(status).value)
  const askProps = () => probe(router ? `/props?model=${encodeURIComponent(model)}&autoload=false` : '/props')
  const props = router ? {} : (await askProps()).json
  const isItself = router || namesLlama(models) || 'default_generation_settings' in props
  const sleeper =
    'is_sleeping' in props ? { isLoaded: async () => (await askProps()).json.is_sleeping !== true } : undefined
  const own = entries.find(isOurs)
  return {
    dialect: chatDialect,
    // A gateway drops the switch without a word.
    cacheSwitch: isItself ? (on) => ({ cache_prompt: on }) : undefined,
    fillsCap: isItself ? { ignore_eos: true } : undefined,
    closesSockets: isItself,
    lacksModel: router && !own,
    aliases: own && [own.id, ...asList(own.aliases)].flatMap((name) => asText(name) ?? []),
    models: async () => listIds(entries),

    async identity() {
      const { json, ok } = await askProps()
      return {
        server: ok && isItself ? 'llama.cpp' : null,
        serverVersion: asText(json.build_info),
        contextLength: asAmount(asObject(json.default_generation_settings).n_ctx) || null,
      }
    },

    residency: router ? routerResidency(probe, model, isOurs) : sleeper,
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
  // The server takes a list, and any key of it.
  keyFromEnv: () =>
    env('LLAMA_API_KEY')
      ?.split(',')
      .map((key) => key.replace(/^[\s"]+|[\s"]+$/g, ''))
      .find(Boolean),
  startHint: 'Start it with `llama-server -m MODEL.gguf`, or give its address in `url` (newer builds use port 9931).',
  defaults: REPEATABLE,
  lacks: ['contextLength'],
  routes: OPENAI_ROUTES,
  connect: async (probe, { model }) => llamaServer(probe, model, await probe('/v1/models')),
}
