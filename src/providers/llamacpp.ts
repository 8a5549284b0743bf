import { chatDialect } from '../protocol/dialects/chat.ts'
import { completionsDialect } from '../protocol/dialects/completions.ts'
import { embeddingsDialect } from '../protocol/dialects/embeddings.ts'
import { rerankDialect } from '../protocol/dialects/rerank.ts'
import { env } from '../support/env.ts'
import { asAmount, asList, asObject, asText, type JsonObject } from '../support/json.ts'
import {
  FIXED_SAMPLING,
  type Probe,
  type ProbeAnswer,
  type ProviderSpec,
  type Residency,
  type Server,
} from './provider.ts'

/** The entries of an OpenAI-style model list. */
export const modelEntries = (json: JsonObject): JsonObject[] => asList(json.data).map(asObject)

export const listIds = (entries: JsonObject[]): string[] => entries.flatMap(({ id }) => asText(id) ?? [])

export const OPENAI_ROUTES = { completions: completionsDialect, embeddings: embeddingsDialect, rerank: rerankDialect }

/** Whether a response to /v1/models came from llama-server. */
export const isLlamaServer = ({ json, software }: ProbeAnswer): boolean =>
  software.includes('llama.cpp') || modelEntries(json).some((entry) => entry.owned_by === 'llamacpp')

function routerResidency(probe: Probe, model: string, isOurs: (entry: JsonObject) => boolean): Residency {
  let isUnloading = false
  return {
    async isLoaded() {
      const state = asObject(modelEntries((await probe('/models')).json).find(isOurs)?.status).value
      isUnloading &&= state !== 'unloaded'
      // A sleeping model must be loaded for its next call. But its process still exists, and an unload waits for it.
      return state ? state !== 'unloaded' && (state !== 'sleeping' || isUnloading) : null
    },
    async unload() {
      isUnloading = true
      // A 400 response means that the model was not loaded, which is fine.
      await probe('/models/unload', { model })
    },
  }
}

/** The encoding that ends a GGUF file's name, such as `-Q4_K_M.gguf` or `.f16-00001-of-00002.gguf`. */
const NAMED_ENCODING = /[-._]((?:[IT]?Q\d|B?F\d\d|MXFP4)(?:_[A-Z\d]{1,3})*)(?:-\d+-of-\d+)?\.gguf$/i

/** Newer builds report the file type, as in "Q4_K - Medium". Older ones report only the path of the file. */
function readQuantization({ model_ftype, model_path }: JsonObject): string | null {
  const [, type, size] = /^(?:all )?([A-Z]\w+)(?: - ([SML]))?/.exec(asText(model_ftype) ?? '') ?? []
  if (type) return size ? `${type}_${size}` : type
  return NAMED_ENCODING.exec(asText(model_path) ?? '')?.[1]?.toUpperCase() ?? null
}

/** Describes llama-server, or a gateway in front of it. `models` is the response to /v1/models. */
export async function llamaServer(probe: Probe, model: string, models: ProbeAnswer): Promise<Server> {
  const entries = modelEntries(models.json)
  const isOurs = (entry: JsonObject) => entry.id === model || asList(entry.aliases).includes(model)
  // Only in router mode do models have a status, and only a router can unload them.
  const router = entries.some(({ status }) => asObject(status).value)
  const askProps = () => probe(router ? `/props?model=${encodeURIComponent(model)}&autoload=false` : '/props')
  const props = router ? {} : (await askProps()).json
  const isItself = router || isLlamaServer(models) || 'default_generation_settings' in props
  const sleeper =
    'is_sleeping' in props ? { isLoaded: async () => (await askProps()).json.is_sleeping !== true } : undefined
  const own = entries.find(isOurs)
  return {
    dialect: chatDialect,
    // A gateway silently drops `cache_prompt`.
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
        quantization: readQuantization(json),
        slots: asAmount(json.total_slots) || null,
        contextLength: asAmount(asObject(json.default_generation_settings).n_ctx) || null,
      }
    },

    residency: router ? routerResidency(probe, model, isOurs) : sleeper,
  }
}

export const llamacpp: ProviderSpec = {
  defaultUrl: 'http://127.0.0.1:8080',
  urlFromEnv() {
    const [host, port] = [env('LLAMA_ARG_HOST'), env('LLAMA_ARG_PORT')]
    const name = host?.includes(':') && !host.startsWith('[') ? `[${host}]` : host
    return host || port ? `http://${name ?? '127.0.0.1'}:${port ?? 8080}` : undefined
  },
  keyVariable: 'LLAMA_API_KEY',
  // The variable is a list of keys, any of which the server accepts.
  keyFromEnv: () =>
    env('LLAMA_API_KEY')
      ?.split(',')
      .map((key) => key.replace(/^[\s"]+|[\s"]+$/g, ''))
      .find(Boolean),
  startHint: 'Start it with `llama-server -m MODEL.gguf`, or give its address in `url` (newer builds use port 9931).',
  defaults: FIXED_SAMPLING,
  lacks: ['contextLength'],
  routes: OPENAI_ROUTES,
  connect: async (probe, { model }) => llamaServer(probe, model, await probe('/v1/models')),
}
