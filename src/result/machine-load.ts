import { formatShare } from './format.ts'
import type { Notice } from './warnings/codes.ts'

/** How busy the server's machine was during a measurement. Both fields are `null` if that was not read. */
export interface MachineLoad {
  /**
   * The share of the measurement, from 0 to 1, in which runnable work waited for a CPU. It is read only on Linux, when
   * the server runs on the machine that measures it.
   */
  machineWait: number | null
  /** The share of that machine's CPU time that went to programs other than the server and the measuring process. */
  otherLoad: number | null
}

/** A quiet machine reads under 0.1, because a server's threads sometimes wake at the same moment. */
export const HIGH_WAIT = 0.2

/** If other programs use less of the machine than this, the waiting is not their doing. */
const SLIGHT_LOAD = 0.1

export const formatLoad = (share: number | null | undefined): string =>
  formatShare(typeof share === 'number' ? Number(share.toFixed(2)) : null)

export function noticeBusyMachine({ machineWait, otherLoad }: MachineLoad): Notice[] {
  if ((machineWait ?? 0) < HIGH_WAIT) return []
  const cause =
    (otherLoad ?? 0) < SLIGHT_LOAD
      ? 'So the server and this process have more threads than the machine has free cores.'
      : 'The server may be faster on a quiet machine.'
  const message = `Work waited for a CPU ${formatLoad(machineWait)} of the time, and other programs used ${formatLoad(otherLoad)} of the CPU. ${cause}`
  return [{ code: 'busy-machine', message }]
}
