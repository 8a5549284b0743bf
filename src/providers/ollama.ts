import { completionsDialect } from '../protocol/dialects/completions.ts'
import { ollamaEmbedDialect } from '../protocol/dialects/embeddings.ts'
import { ollamaDialect } from '../protocol/dialects/ollama.ts'
import { isSameModel } from '../protocol/model-name.ts'
import { env } from '../support/env.ts'
import { asAmount, asList, asObject, asText, type JsonObject } from '../support/json.ts'
import { FIXED_SAMPLING, type Preamble, type Probe, type ProviderSpec, type Server } from './provider.ts'

const nameOf = (entry: JsonObject) => asText(entry.name) ?? asText(entry.model) ?? ''

const weightsOf = (shown: JsonObject) => /^FROM (.+)$/m.exec(asText(shown.modelfile) ?? '')?.[1]

/** Parses an address as Ollama parses OLLAMA_HOST. Without a scheme, the defaults are http and port 11434. */
function ollamaUrl(address: string): string {
  const [, scheme, authority = '', path = ''] = /^(?:([a-z]+):\/\/)?([^/]*)(.*)$/is.exec(address) ?? []
  const bareIpv6 = /^[\da-f]*:[\da-f]*:[\da-f:]*$/i.test(authority)
  const [, host, port] = /^(.*?)(?::(\d*))?$/s.exec(bareIpv6 ? `[${authority}]` : authority) ?? []
  if (!scheme && host === 'ollama.com') return `https://${authority}${path}`
  const portPart = port ? `:${port}` : scheme ? '' : ':11434'
  return `${scheme ?? 'http'}://${host || '127.0.0.1'}${portPart}${path}`
}

const LONG_TEMPLATE_BYTES = 40

/** Ollama always caches the start of the chat template, but counts it as evaluated. `shown` is from /api/show. */
function ollamaPreamble(probe: Probe, shown: JsonObject): Preamble | undefined {
  const template = asText(shown.template)
  if (!template) return undefined
  const ownText = template.replace(/\{\{.*?\}\}|<[^<>\s]*>|\s/gs, '')
  // Keep the call's other options, because changing them would reload the model.
  const briefly = ({ options }: JsonObject) => ({ stream: false, options: { ...asObject(options), num_predict: 1 } })
  return {
    isLong: ownText.length > LONG_TEMPLATE_BYTES || /^RENDERER /m.test(asText(shown.modelfile) ?? ''),
    async render({ path, body }, prefix) {
      const { json } = await probe(path, { ...body, ...briefly(body), _debug_render_only: true })
      const rendered = asText(asObject(json._debug_info).rendered_template) ?? ''
      const at = rendered.indexOf(prefix.trim())
      return at < 0 ? null : rendered.slice(0, at)
    },
    async prime({ body }, prompt) {
      const { model, keep_alive } = body
      const { json } = await probe('/api/generate', { model, keep_alive, prompt, raw: true, ...briefly(body) })
      return asAmount(json.prompt_eval_count)
    },
  }
}

/** Describes a server with Ollama's routes. `version` is its response to /api/version. */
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

  const isLoaded = () => runner().then((entry) => (entry === null ? null : entry !== undefined))
  const unload = async () => void (await probe('/api/generate', { model, keep_alive: 0 }))

  // A cloud model runs elsewhere, so this server neither loads it nor lists it as running.
  const remote = Boolean(shown.json.remote_host)
  const isBankml = version.bankml === true
  return {
    dialect: ollamaDialect,
    // Otherwise Ollama silently truncates a prompt that is too long, and a shorter one is measured.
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
        memoryBytes: (!isBankml && size) || null,
        // bankML always reports 0 bytes on the GPU.
        gpuShare: size && onGpu !== null && !isBankml ? Math.min(1, onGpu / size) : null,
      }
    },

    residency: remote ? undefined : { isLoaded, unload },
  }
}

export const ollama: ProviderSpec = {
  defaultUrl: 'http://127.0.0.1:11434',
  urlFromEnv: () => env('OLLAMA_HOST'),
  normalizeUrl: ollamaUrl,
  keyVariable: 'OLLAMA_API_KEY',
  keyOrigin: 'https://ollama.com',
  startHint: 'Start it with `ollama serve`, or give its address in `url` or OLLAMA_HOST.',
  modelHint: (model) => `Install it with \`ollama pull ${model}\`.`,
  defaults: FIXED_SAMPLING,
  lacks: [],
  routes: { completions: completionsDialect, embeddings: ollamaEmbedDialect },
  connect: async (probe, { model }) => ollamaServer(probe, model, (await probe('/api/version')).json),
}
