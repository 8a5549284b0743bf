import { perSession, type Session } from '../engine/session.ts'
import { cachePrefix } from '../protocol/prompt/cache-prefix.ts'
import type { WireCall } from '../protocol/wire-call.ts'
import { guessPreamble, type Preamble, type Server } from '../providers/provider.ts'
import type { Readings } from '../result/metrics/call-facts.ts'
import { unseeded } from '../support/random.ts'

/** The preamble that each server's cache currently has, by lock name. */
const cachedPreambles = perSession(() => new Map<string, string | null>())

/** Counts the cached tokens at the start of the chat template, which come before any cache prefix. */
export class PreambleCounter {
  #preamble: Preamble
  #server: Server
  #cached: Map<string, string | null>
  #text: Promise<string | null> | undefined
  #tokens: Promise<number | null> | undefined

  constructor(session: Session, server: Server, preamble: Preamble) {
    this.#server = server
    this.#preamble = preamble
    this.#cached = cachedPreambles(session)
  }

  /** Call this only for a loaded model. It counts again only if another preamble has since replaced this one. */
  async read(call: WireCall, lockName: string): Promise<Readings> {
    const { dialect, builtInSystem } = this.#server
    const prefix = cachePrefix(unseeded())
    const body = dialect.withPrefix(call.body, prefix, builtInSystem)
    this.#text ??= this.#preamble.render({ ...call, body }, prefix)
    const text = await this.#text
    if (this.#cached.get(lockName) !== text) this.#tokens = undefined
    this.#cached.set(lockName, text)
    if (text === null) return guessPreamble(this.#preamble)
    if (text.trim() === '') return {}
    this.#tokens ??= this.#preamble.prime(call, text)
    return { preambleTokens: await this.#tokens }
  }
}
