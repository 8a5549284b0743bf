import { cachePrefix } from '../protocol/prompt/cache-prefix.ts'
import type { WireCall } from '../protocol/wire-call.ts'
import { guessPreamble, type Preamble, type Server } from '../providers/provider.ts'
import type { Readings } from '../result/metrics/call-facts.ts'
import { unseeded } from '../support/random.ts'

/** Knows how many tokens of a template the server's cache holds when a call is made. No prefix can go before those. */
export class PreambleGauge {
  #preamble: Preamble
  #server: Server
  #holder: { text?: string | null }
  #text: Promise<string | null> | undefined
  #tokens: Promise<number | null> | undefined

  /** `holder` says whose preamble the cache holds, and is shared by all who call that server. */
  constructor(server: Server, preamble: Preamble, holder: { text?: string | null }) {
    this.#server = server
    this.#preamble = preamble
    this.#holder = holder
  }

  /** For a call to a model that is loaded. It asks the server only when another preamble has been sent since. */
  async read(call: WireCall): Promise<Readings> {
    const { dialect, builtInSystem } = this.#server
    const prefix = cachePrefix(unseeded())
    this.#text ??= this.#preamble.render(
      { ...call, body: dialect.withPrefix(call.body, prefix, builtInSystem) },
      prefix,
    )
    const text = await this.#text
    if (this.#holder.text !== text) this.#tokens = undefined
    this.#holder.text = text
    if (text === null) return guessPreamble(this.#preamble)
    if (text.trim() === '') return {}
    this.#tokens ??= this.#preamble.prime(call, text)
    return { preambleTokens: await this.#tokens }
  }
}
