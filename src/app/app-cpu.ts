import { cpuMeter } from '../meters/cpu.ts'
import { readPid, type ServerCpu } from '../meters/local.ts'
import { sum } from '../stats/summary.ts'
import { now } from '../support/clock.ts'
import { toMicros } from '../support/micros.ts'
import type { Stopwatch } from '../transport/tap/stopwatch.ts'

type Found = ReturnType<typeof cpuMeter>

/** A period in which a server always had at least one of the app's calls in flight. */
interface Spell {
  calls: Stopwatch[]
  inFlight: number
  usedMs: number | null
  end(): void
}

/** Measures the CPU time of the servers that an app calls. Overlapping calls only get a combined figure. */
export class AppCpu {
  /** Why the CPU time of a measured run could not be read. */
  lack: string | undefined
  #pid: number | undefined
  #servers = new Map<string, Found>()
  #open = new Map<Found, Spell>()
  #spells: Spell[] = []
  #reason: string | null = null

  constructor(option: ServerCpu) {
    this.#pid = readPid(option)
  }

  /** One process may have several addresses, and must be counted once. */
  #findServer({ origin }: URL): Found {
    const found = this.#servers.get(origin) ?? cpuMeter({ url: origin, pid: this.#pid })
    const server = [...this.#servers.values()].find(({ meter }) => meter && meter.pid === found.meter?.pid) ?? found
    this.#servers.set(origin, server)
    return server
  }

  #begin(found: Found): Spell {
    const [stop, startMs] = [found.meter?.start(), now()]
    const spell: Spell = {
      calls: [],
      inFlight: 0,
      usedMs: null,
      end: () => {
        spell.usedMs = stop?.({ endMs: now() - startMs }).serverCpuMs ?? null
        if (spell.usedMs === null) this.#reason = found.meter?.reason ?? found.reason
        this.#open.delete(found)
      },
    }
    this.#open.set(found, spell)
    this.#spells.push(spell)
    return spell
  }

  /** Reads the server's CPU time before the call's clock starts. */
  around(url: URL, startCall: () => Stopwatch): Stopwatch {
    const server = this.#findServer(url)
    const spell = this.#open.get(server) ?? this.#begin(server)
    const stopwatch = startCall()
    spell.calls.push(stopwatch)
    spell.inFlight++
    void stopwatch.stopped().then(() => --spell.inFlight === 0 && spell.end())
    return stopwatch
  }

  /** Returns a finished run's total CPU time, and the CPU time of each call that overlapped no other. */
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
