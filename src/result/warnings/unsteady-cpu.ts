import { median, summarise } from '../../stats/summary.ts'
import { formatShort } from '../format.ts'
import type { Evidence } from './evidence.ts'

/** One computing thread keeps about one core busy, with a little more for the daemon's own work. */
const MOST_CORES = 1.4
/** Measured spreads: 11% for one thread on a busy machine, and 190% for two threads that spin-wait for each other. */
const MOST_SPREAD = 0.5

/** The `unsteady-cpu` warning: the CPU time does not reflect the work that the calls needed. */
export function describeUnsteadyCpu({ counted, conditions, runs }: Evidence): string | false {
  const read = counted.filter(({ serverCpuMs }) => serverCpuMs !== null)
  if (read.length === 0 && !runs.some(({ runServerCpuMs }) => runServerCpuMs)) return false
  if (conditions.gpuShare)
    return "The model is on a GPU, whose work is not in the server's CPU time. Judge it by its times."
  const cores = median(read.map(({ serverCpuMs, wallMs }) => (wallMs ? (serverCpuMs ?? 0) / wallMs : null))) ?? 0
  const alike = read.filter(
    ({ step, outputTokens, cold }) => !cold && step === read[0]?.step && outputTokens === read[0]?.outputTokens,
  )
  const lengths = summarise(alike.map(({ promptTokens }) => promptTokens ?? 0))?.spread ?? 0
  const spread = lengths < 0.1 ? (summarise(alike.map(({ serverCpuMs }) => serverCpuMs ?? 0))?.spread ?? 0) : 0
  const sign =
    cores > MOST_CORES
      ? `kept ${formatShort(cores, -1)} cores busy`
      : spread > MOST_SPREAD && 'used very different CPU times for like calls'
  return (
    sign &&
    `The server ${sign}. Threads spin while they wait for each other, and that is counted as work. Give it one thread: num_thread 1 on Ollama, --threads 1 on llama-server.`
  )
}
