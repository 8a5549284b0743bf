import { cpuMeter } from '../meters/cpu.ts'
import { readPid, type ServerCpu } from '../meters/local.ts'
import { sum } from '../stats/summary.ts'
import { now } from '../support/clock.ts'
import { roundMs } from '../support/round-ms.ts'
import type { Stopwatch } from '../transport/tap/stopwatch.ts'

type MeteredServer = ReturnType<typeof cpuMeter>

/** A period in which a server always had at least one of the app's calls in flight. */
interface BusyPeriod {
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
  #servers = new Map<string, MeteredServer>()
  #open = new Map<MeteredServer, BusyPeriod>()
  #periods: BusyPeriod[] = []
  #reason: string | null = null

  constructor(option: ServerCpu) {
    this.#pid = readPid(option)
  }

  /** One process may have several addresses, and must be counted once. */
  #findServer({ origin }: URL): MeteredServer {
    const found = this.#servers.get(origin) ?? cpuMeter({ url: origin, pid: this.#pid })
    const server = [...this.#servers.values()].find(({ meter }) => meter && meter.pid === found.meter?.pid) ?? found
    this.#servers.set(origin, server)
    return server
  }

  #begin(found: MeteredServer): BusyPeriod {
    const [stop, startMs] = [found.meter?.start(), now()]
    const period: BusyPeriod = {
      calls: [],
      inFlight: 0,
      usedMs: null,
      end: () => {
        period.usedMs = stop?.({ endMs: now() - startMs }).serverCpuMs ?? null
        if (period.usedMs === null) this.#reason = found.meter?.reason ?? found.reason
        this.#open.delete(found)
      },
    }
    this.#open.set(found, period)
    this.#periods.push(period)
    return period
  }

  /** Reads the server's CPU time before the call's clock starts. */
  around(url: URL, startCall: () => Stopwatch): Stopwatch {
    const server = this.#findServer(url)
    const period = this.#open.get(server) ?? this.#begin(server)
    const stopwatch = startCall()
    period.calls.push(stopwatch)
    period.inFlight++
    void stopwatch.stopped.then(() => --period.inFlight === 0 && period.end())
    return stopwatch
  }

  /** Returns a finished run's total CPU time, and the CPU time of each call that overlapped no other. */
  takeRun(isMeasured: boolean): { totalMs: number | undefined; alone: Map<Stopwatch, number | null> } {
    const periods = this.#periods.splice(0)
    const isWhole = periods.every(({ usedMs }) => usedMs !== null)
    if (!isWhole && isMeasured) this.lack = this.#reason ?? undefined
    return {
      totalMs: isWhole ? roundMs(sum(periods.map(({ usedMs }) => usedMs ?? 0))) : undefined,
      alone: new Map(
        periods.flatMap(({ calls, usedMs }) =>
          calls.length === 1 ? calls.map((call) => [call, usedMs] as const) : [],
        ),
      ),
    }
  }
}
