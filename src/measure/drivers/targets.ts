import { thisMachine } from '../../meters/hardware.ts'
import { PROVIDERS } from '../../providers/index.ts'
import { prober } from '../../providers/probe.ts'
import type { Identity } from '../../providers/provider.ts'
import { type Setup, unknownSetup } from '../../result/setup.ts'
import { shortHash } from '../../support/json.ts'
import type { Send } from '../../transport/wire/wire.ts'
import type { ModelCall } from './recognise.ts'

/** Probes a fake daemon the way that the app reached it, since it may exist only inside the app's msw. */
export const sendThrough =
  (forward: typeof fetch): Send =>
  async ({ origin, path, headers, body }) => {
    const response = await forward(origin + path, { method: body ? 'POST' : 'GET', headers, body }).catch(
      () => undefined,
    )
    const text = (await response?.text().catch(() => '')) ?? ''
    const status = response?.status ?? null
    return {
      headers: {},
      exchange: { path, streamed: false, status, contentType: '', startMs: 0, endMs: 0, lagMs: 0, reads: [[0, text]] },
    }
  }

const keyOf = ({ endpoint, model }: ModelCall) => `${endpoint.display} ${model}`

/** What is known of the models that an app calls. */
export class Targets {
  #known = new Map<string, { identity: Partial<Identity>; builtInSystem?: string | null }>()
  #facts = new Map<string, { key: string; facts: Partial<Setup> }>()
  #prompts = new Set<string>()

  builtInSystem(call: ModelCall): string | null | undefined {
    return this.#known.get(keyOf(call))?.builtInSystem
  }

  /** Asks a self-hosted server who it is, once for each model. A hosted API has nothing to tell. */
  async identify(call: ModelCall, send: Send, timeoutMs: number): Promise<void> {
    const { endpoint, model } = call
    const selfHosted = endpoint.selfHosted || call.dialect.provider === 'ollama'
    if (!selfHosted || this.#known.has(keyOf(call))) return
    const provider = PROVIDERS[call.dialect.provider]
    const { probe } = prober(send, provider, endpoint, timeoutMs, false)
    const server = await provider.connect(probe, { model, apiPath: endpoint.apiPaths[0], selfHosted })
    this.#known.set(keyOf(call), { identity: await server.identity(), builtInSystem: server.builtInSystem })
  }

  /** Counts a call towards the conditions. */
  note(call: ModelCall): void {
    const { dialect, model, endpoint, body } = call
    const { display: url, loopback } = endpoint
    const facts = { provider: dialect.provider, model, url, loopback, ...dialect.settings(body) }
    this.#facts.set(shortHash(facts), { key: keyOf(call), facts })
    this.#prompts.add(shortHash(dialect.prompt(body)))
  }

  /** The conditions that all the calls share. One in which they differ is `null`, and is named in `mixed`. */
  setup(): Setup {
    const all = [...this.#facts.values()].map(({ key, facts }) => ({
      ...unknownSetup('ollama'),
      ...facts,
      ...this.#known.get(key)?.identity,
    }))
    const first = all[0] ?? unknownSetup('ollama')
    const differing = (Object.keys(first) as (keyof Setup)[]).filter((key) =>
      all.some((facts) => String(facts[key]) !== String(first[key])),
    )
    const loopback = all.length > 0 && all.every((facts) => facts.loopback)
    return {
      ...first,
      ...Object.fromEntries(differing.map((key) => [key, null])),
      provider: first.provider,
      model: [...new Set(all.map(({ model }) => model))].join(' + ') || null,
      loopback,
      hardware: loopback ? thisMachine() : null,
      promptHash: all.length > 0 ? shortHash([...this.#prompts].sort()) : null,
      mixed: differing.filter((key) => ['provider', 'url', 'model', 'maxTokens', 'temperature'].includes(key)),
      observed: true,
    }
  }
}
