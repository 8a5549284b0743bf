import { thisMachine } from '../../meters/hardware.ts'
import { withoutRoute } from '../../protocol/dialects/index.ts'
import { splitPrompt } from '../../protocol/prompt/prompt-text.ts'
import type { Endpoint } from '../../providers/endpoint.ts'
import { PROVIDERS } from '../../providers/index.ts'
import { prober } from '../../providers/probe.ts'
import { guessPreamble, type Preamble, type ServerIdentity } from '../../providers/provider.ts'
import type { CallRole } from '../../result/call.ts'
import type { Readings } from '../../result/metrics/call-facts.ts'
import { mergeConditions, type Setup, unknownSetup } from '../../result/setup.ts'
import type { Step, StepConditions } from '../../result/types.ts'
import { shortHash } from '../../support/json.ts'
import { unwatched } from '../../transport/tap/context.ts'
import type { Send } from '../../transport/wire/timed-client.ts'
import type { ModelCall } from './recognise.ts'

/** Probes a fake daemon that exists only inside the app's msw. */
const sendThroughFetch: Send = async ({ origin, path, headers, body }) => {
  const response = await unwatched(async () =>
    fetch(origin + path, { method: body ? 'POST' : 'GET', headers, body }),
  ).catch(() => undefined)
  const text = (await response?.text().catch(() => '')) ?? ''
  const status = response?.status ?? null
  return {
    headers: {},
    exchange: { path, streamed: false, status, contentType: '', startMs: 0, endMs: 0, lagMs: 0, reads: [[0, text]] },
  }
}

const targetKey = ({ request, model }: ModelCall) =>
  `${request.url.origin}${withoutRoute(request.url.pathname).replace(/\/v1$/, '')} ${model}`

interface StepRecord extends Omit<Step, 'conditions'> {
  target: string
  sampled: boolean
  asked: Omit<StepConditions, keyof ServerIdentity | 'promptHash'>
  prompts: Set<string>
}

const hashPrompts = (prompts: Iterable<string>) => shortHash([...new Set(prompts)].sort())

/** Collects the conditions of the models that an app calls, step by step. */
export class Targets {
  #send: Send
  #timeoutMs: number
  #known = new Map<string, { identity: Partial<ServerIdentity>; builtInSystem?: string | null; preamble?: Preamble }>()
  #steps = new Map<string, StepRecord>()

  constructor(send: Send, timeoutMs: number) {
    this.#send = send
    this.#timeoutMs = timeoutMs
  }

  builtInSystem(call: ModelCall): string | null | undefined {
    return this.#known.get(targetKey(call))?.builtInSystem
  }

  readings(call: ModelCall): Readings {
    return guessPreamble(this.#known.get(targetKey(call))?.preamble)
  }

  /** Asks a self-hosted server for its version and model details, once for each model. */
  async identify(call: ModelCall, endpoint: Endpoint, isInMsw: boolean): Promise<void> {
    const { dialect, model } = call
    const selfHosted = endpoint.selfHosted || dialect.provider === 'ollama'
    if (!selfHosted || this.#known.has(targetKey(call))) return
    this.#known.set(targetKey(call), { identity: {} })
    const provider = PROVIDERS[dialect.provider]
    const { probe } = prober(isInMsw ? sendThroughFetch : this.#send, provider, endpoint, this.#timeoutMs, false)
    const server = await provider.connect(probe, { model: model ?? '', apiPath: endpoint.apiPaths[0], selfHosted })
    this.#known.set(targetKey(call), { ...server, identity: await server.identity() })
  }

  /** Adds a measured call to the conditions. */
  note(call: ModelCall, { display: url, loopback }: Endpoint, { step, kind, model }: CallRole, sampled: boolean): void {
    const { dialect, body } = call
    const prompt = dialect.prompt(body)
    const asked = { provider: dialect.provider, url, model, loopback, ...dialect.settings(body) }
    const id = JSON.stringify([step, kind, asked])
    const record = this.#steps.get(id) ?? {
      step,
      kind,
      key: shortHash([kind, model, splitPrompt(prompt).system]),
      target: targetKey(call),
      sampled,
      asked,
      prompts: new Set(),
    }
    this.#steps.set(id, record)
    record.prompts.add(shortHash(prompt))
  }

  #conditions({ asked, target, prompts }: StepRecord): StepConditions {
    const { server, serverVersion, digest, quantization, contextLength, gpuShare, memoryBytes, slots } = unknownSetup(
      asked.provider,
    )
    const unknown: ServerIdentity = {
      server,
      serverVersion,
      digest,
      quantization,
      contextLength,
      gpuShare,
      memoryBytes,
      slots,
    }
    return { ...asked, ...unknown, ...this.#known.get(target)?.identity, promptHash: hashPrompts(prompts) }
  }

  /** The conditions of the samples, or of all the calls where none is a sample. */
  setup(): Setup {
    const all = [...this.#steps.values()]
    const described = all.some(({ sampled }) => sampled) ? all.filter(({ sampled }) => sampled) : all
    const merged = mergeConditions(described.map((record) => this.#conditions(record)))
    return {
      ...merged,
      hardware: merged.loopback ? thisMachine() : null,
      promptHash: described.length > 0 ? hashPrompts(described.flatMap(({ prompts }) => [...prompts])) : null,
      steps: all.map((one) => ({ step: one.step, kind: one.kind, key: one.key, conditions: this.#conditions(one) })),
    }
  }
}
