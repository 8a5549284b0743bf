import { arch, availableParallelism, cpus, totalmem } from 'node:os'
import { listFolder, readKernelFile } from '../support/proc.ts'

const NVIDIA = '/proc/driver/nvidia/gpus'

const gpuNames = (): string[] =>
  listFolder(NVIDIA).flatMap(
    (gpu) => /^Model:\s*(.+)$/m.exec(readKernelFile(NVIDIA, gpu, 'information') ?? '')?.[1] ?? [],
  )

/** Describes this machine. The text must be the same in every run, because baselines are stored under it. */
export function thisMachine(): string {
  const cpu =
    cpus()[0]
      ?.model.replace(/\((R|TM)\)/gi, '')
      .replace(/\s+/g, ' ')
      .trim() || arch()
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`
  return [cpu, `${availableParallelism()} threads`, memory, ...gpuNames()].join(', ')
}
