import { mkdirSync, rmSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { cpuMeter } from '../../src/meters/cpu.ts'
import { scratch, write } from '../support/files.ts'

export const [INIT, OURS, SERVER, RUNNER] = [1, 50, 100, 200]
export const ADDRESS = 'http://127.0.0.1:11434'

/** A made-up /proc. A process has `threads`, each with its CPU time in ms, and `endedMs` from those that are gone. */
export function machine(processes, { listening = [['tcp', '0100007F', 7]], childLists = true } = {}) {
  const root = scratch()
  const set = (given) => {
    rmSync(root, { recursive: true })
    for (const table of ['tcp', 'tcp6']) {
      const rows = listening
        .filter(([name]) => name === table)
        .map(([, address, inode, state = '0A']) => `  0: ${address}:2CAA 0:0 ${state} 0:0 00:0 0  1000  0 ${inode} 1`)
      write(join(root, 'net', table), ['  sl  local_address rem_address   st', ...rows, ''].join('\n'))
    }
    const all = Object.entries({ [INIT]: { parent: 0 }, [OURS]: {}, ...given })
    for (const [pid, one] of all) {
      const { name = 'a (b) c', parent = INIT, threads = { [pid]: 0 }, endedMs = 0, reapedMs = 0, born = 9 } = one
      const ticks = Math.floor(Object.values(threads).reduce((a, b) => a + b, endedMs) / 10)
      const times = `${ticks - (ticks >> 2)} ${ticks >> 2} ${Math.floor(reapedMs / 10)} 0`
      write(join(root, pid, 'stat'), `${pid} (${name}) S ${parent} 0 0 0 0 0 0 0 0 0 ${times} 20 0 1 0 ${born} 0\n`)
      const children = all.flatMap(([other, { parent = INIT }]) => (String(parent) === pid ? `${other} ` : []))
      for (const [i, [thread, ms]] of Object.entries(threads).reverse().entries()) {
        if (!one.coarse) write(join(root, pid, 'task', thread, 'schedstat'), `${Math.round(ms * 1e6)} 5 5\n`)
        if (childLists) write(join(root, pid, 'task', thread, 'children'), i === 0 ? children.join('') : '')
      }
      mkdirSync(join(root, pid, 'fd'))
      if (one.socket) symlinkSync(`socket:[${one.socket}]`, join(root, pid, 'fd/3'))
    }
  }
  set(processes)
  const find = (target, more) =>
    cpuMeter({ url: ADDRESS, ...target }, { root, platform: 'linux', ownPid: OURS, ...more })
  return { root, set, find }
}
