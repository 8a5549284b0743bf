import { cpuMeter } from './cpu.ts'
import type { Meter } from './meter.ts'
import { raplMeter } from './rapl.ts'

export type ServerCpu = boolean | { pid: number }

export interface LocalMeter extends Meter {
  /** The most recent reason that the CPU time could not be read. */
  reason(): string | null
}

export const readPid = (option: ServerCpu | undefined): number | undefined =>
  typeof option === 'object' ? option.pid : undefined

/**
 * Measures the server's CPU time (if requested) and this machine's energy, for one call at a time. Energy is reported
 * only if the server's process was busy, which rules out tunnels and gateways.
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
