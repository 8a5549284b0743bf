import { cpuMeter } from '../../meters/cpu.ts'
import { readPid, type ServerCpu } from '../../meters/local.ts'
import { isLoopback } from '../../providers/proxy.ts'
import { sum } from '../../stats/summary.ts'
import { now } from '../../support/clock.ts'
import { toMicros } from '../../support/micros.ts'
import type { Stopwatch } from '../../transport/tap/stopwatch.ts'

/** A time in which a server had calls of the app's in flight, without a break. */
interface Spell {
  calls: Stopwatch[]
  inFlight: number
  usedMs: number | null
  end(): void
}

/** The CPU time of the servers that an app calls. Calls that overlap have it only together. */
export class AppCpu {
  /** Why it was not read in a measured run, if it was not. */
  lack: string | undefined
  #pid: number | undefined
  #find: typeof cpuMeter
  #meters = new Map<string, ReturnType<typeof cpuMeter>>()
  #open = new Map<string, Spell>()
  #spells: Spell[] = []
  #reason: string | null = null

  constructor(option: ServerCpu, find = cpuMeter) {
    this.#pid = readPid(option)
    this.#find = find
  }

  #begin(server: string, url: URL): Spell {
    const found = this.#meters.get(server) ?? this.#find({ url: url.origin, pid: this.#pid })
    this.#meters.set(server, found)
    const [stop, startMs] = [found.meter?.start(), now()]
    const spell: Spell = {
      calls: [],
      inFlight: 0,
      usedMs: null,
      end: () => {
        spell.usedMs = stop?.({ endMs: now() - startMs }).serverCpuMs ?? null
        if (spell.usedMs === null) this.#reason = found.meter?.reason ?? found.reason
        this.#open.delete(server)
      },
    }
    this.#open.set(server, spell)
    this.#spells.push(spell)
    return spell
  }

  /** Reads the server's CPU time before the call's clock starts. */
  around(url: URL, startCall: () => Stopwatch): Stopwatch {
    const server = this.#pid ? 'named' : `${url.protocol}${url.port}${isLoopback(url) ? '' : url.hostname}`
    const spell = this.#open.get(server) ?? this.#begin(server, url)
    const stopwatch = startCall()
    spell.calls.push(stopwatch)
    spell.inFlight++
    void stopwatch.stopped().then(() => --spell.inFlight === 0 && spell.end())
    return stopwatch
  }

  /** Once a run's calls have all stopped: its sum, and the time of each call that was alone. */
  takeRun(isMeasured: boolean): { totalMs: number | undefined; alone: Map<Stopwatch, number | null> } {
    const spells = this.#spells.splice(0)
    const isWhole = spells.every(({ usedMs }) => usedMs !== null)
    if (!isWhole && isMeasured) this.lack = this.#reason ?? undefined
    return {
      totalMs: isWhole ? toMicros(sum(spells.map(({ usedMs }) => usedMs ?? 0))) : undefined,
      alone: new Map(
        spells.flatMap(({ calls, usedMs }) => (calls.length === 1 ? calls.map((call) => [call, usedMs] as const) : [])),
      ),
    }
  }
}
