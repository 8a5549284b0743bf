import { completionsDialect } from '../protocol/dialects/completions.ts'
import { ollamaEmbedDialect } from '../protocol/dialects/embeddings.ts'
import { ollamaDialect } from '../protocol/dialects/ollama.ts'
import { isSameModel } from '../protocol/model-name.ts'
import { describeProvider } from '../protocol/provider-names.ts'
import { env } from '../support/env.ts'
import { asAmount, asList, asObject, asText, type JsonObject } from '../support/json.ts'
import { ollamaUrl } from './ollama-host.ts'
import { ollamaPreamble } from './ollama-preamble.ts'
import { type Probe, type Provider, REPEATABLE, type Server } from './provider.ts'

const nameOf = (entry: JsonObject) => asText(entry.name) ?? asText(entry.model) ?? ''

const weightsOf = (shown: JsonObject) => /^FROM (.+)$/m.exec(asText(shown.modelfile) ?? '')?.[1]

/** A server with Ollama's routes. `version` is its answer to /api/version. */
export async function ollamaServer(probe: Probe, model: string, version: JsonObject): Promise<Server> {
  const shown = await probe('/api/show', { model })
  const weights = weightsOf(shown.json)
  const isOurs = (entry: JsonObject) => isSameModel(nameOf(entry), model)
  const list = async (path: string) => {
    const { models } = (await probe(path)).json
    return Array.isArray(models) ? models.map(asObject) : null
  }

  // Models that share weights share a runner, which is listed only under the name that loaded it.
  const sharesWeights = new Map<string, boolean>()
  async function runner(): Promise<JsonObject | undefined | null> {
    const running = await list('/api/ps')
    const own = running === null ? null : running.find(isOurs)
    if (own !== undefined || !weights) return own
    for (const name of asList(running).map(asObject).map(nameOf)) {
      if (sharesWeights.has(name)) continue
      sharesWeights.set(name, weightsOf((await probe('/api/show', { model: name })).json) === weights)
    }
    return running?.find((entry) => sharesWeights.get(nameOf(entry)))
  }

  // A cloud model runs elsewhere: this daemon neither loads nor lists it.
  const remote = Boolean(shown.json.remote_host)
  const isBankml = version.bankml === true
  return {
    dialect: ollamaDialect,
    // Otherwise an over-long prompt is cut silently, and a shorter one is measured in its place.
    extraBody: isBankml ? {} : { truncate: false },
    builtInSystem: asText(shown.json.system),
    isRelay: remote,
    preamble: remote || isBankml ? undefined : ollamaPreamble(probe, shown.json),
    lacksModel: shown.status === 404 && /model/i.test(asText(shown.json.error) ?? ''),
    models: async () => (await list('/api/tags'))?.map(nameOf) ?? [],

    async identity() {
      const installed = (await list('/api/tags'))?.find(isOurs) ?? {}
      const running = (await runner()) ?? {}
      const quantization = asText(asObject(installed.details ?? shown.json.details).quantization_level)
      const [size, onGpu] = [asAmount(running.size), asAmount(running.size_vram)]
      return {
        server: isBankml ? 'bankML' : asText(version.version) && 'Ollama',
        serverVersion: asText(version.version),
        digest: asText(installed.digest)?.replace(/^sha256[:-]/, '') ?? null,
        quantization: quantization === 'unknown' ? null : quantization,
        contextLength: asAmount(running.context_length) || null,
        // bankML reports 0 wherever the model is.
        gpuShare: size && onGpu !== null && !isBankml ? Math.min(1, onGpu / size) : null,
      }
    },

    residency: remote
      ? undefined
      : {
          isLoaded: () => runner().then((entry) => (entry === null ? null : entry !== undefined)),
          unload: async () => void (await probe('/api/generate', { model, keep_alive: 0 })),
        },
  }
}

export const ollama: Provider = {
  label: describeProvider('ollama').label,
  defaultUrl: 'http://127.0.0.1:11434',
  urlFromEnv: () => env('OLLAMA_HOST'),
  normalizeUrl: ollamaUrl,
  keyVariable: 'OLLAMA_API_KEY',
  keyOrigin: 'https://ollama.com',
  startHint: 'Start it with `ollama serve`, or give its address in `url` or OLLAMA_HOST.',
  modelHint: (model) => `Install it with \`ollama pull ${model}\`.`,
  defaults: REPEATABLE,
  lacks: [],
  routes: { completions: completionsDialect, embeddings: ollamaEmbedDialect },
  connect: async (probe, { model }) => ollamaServer(probe, model, (await probe('/api/version')).json),
}
