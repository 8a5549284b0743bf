import { readdirSync, readFileSync } from 'node:fs'
import { arch, availableParallelism, cpus, totalmem } from 'node:os'

const NVIDIA = '/proc/driver/nvidia/gpus'

function gpuNames(): string[] {
  try {
    return readdirSync(NVIDIA).flatMap(
      (gpu) => /^Model:\s*(.+)$/m.exec(readFileSync(`${NVIDIA}/${gpu}/information`, 'utf8'))?.[1] ?? [],
    )
  } catch {
    return []
  }
}

/** This machine, in words that stay the same from run to run: baselines are kept under them. */
export function thisMachine(): string {
  const cpu =
    cpus()[0]
      ?.model.replace(/\((R|TM)\)/gi, '')
      .replace(/\s+/g, ' ')
      .trim() || arch()
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`
  return [cpu, `${availableParallelism()} threads`, memory, ...gpuNames()].join(', ')
}
