import { cpuMeter } from './cpu.ts'
import type { Meter } from './meter.ts'
import { raplMeter } from './rapl.ts'

export type ServerCpu = boolean | { pid: number }

export interface LocalMeter extends Meter {
  /** Why the CPU time was not read, the last time that it was not. */
  reason(): string | null
}

export const readPid = (option: ServerCpu | undefined): number | undefined =>
  typeof option === 'object' ? option.pid : undefined

/**
 * This machine's readings around one call at a time: the server's CPU time where that is asked for, and the energy.
 * The energy is the server's only if its process did the work, which a tunnel's or a gateway's did not.
 */
export function localMeter(
  url: string,
  serverCpu: ServerCpu | undefined,
  energy = raplMeter(),
  findCpu = cpuMeter,
): LocalMeter | null {
  if (!serverCpu && !energy) return null
  const { meter: cpu, reason } = findCpu({ url, pid: readPid(serverCpu) })
  return {
    reason: () => cpu?.reason ?? reason,
    start() {
      const [stopCpu, stopEnergy] = [cpu?.start(), cpu && energy?.start()]
      return async (exchange) => {
        const used = stopEnergy?.(exchange)
        const { serverCpuMs = null } = stopCpu?.(exchange) ?? {}
        return { ...(serverCpuMs !== null && (await used)), ...(serverCpu && { serverCpuMs }) }
      }
    },
  }
}
