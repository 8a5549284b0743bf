import { spawnSync } from 'node:child_process'
import { existsSync, readdirSync, readFileSync } from 'node:fs'

function readParent(pid: string): number {
  try {
    // The name before it is in brackets, and may hold anything.
    return Number(
      readFileSync(`/proc/${pid}/stat`, 'utf8')
        .replace(/^.*\) /s, '')
        .split(' ')[1],
    )
  } catch {
    return 0
  }
}

/** Each process with its parent. A slim container has /proc and no `ps`, and macOS the reverse. */
function listProcesses(): number[][] {
  if (existsSync('/proc/self/stat'))
    return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? [[Number(name), readParent(name)]] : []))
  const listed = spawnSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid='], { encoding: 'utf8' }).stdout ?? ''
  return listed.split('\n').map((line) => line.trim().split(/\s+/).map(Number))
}

/** Kills a running child of this process, and all that it has started. */
export function killTree(root: number): void {
  if (process.platform === 'win32') return void spawnSync('taskkill', ['/pid', String(root), '/t', '/f'])
  const processes = listProcesses()
  const tree = new Set([root])
  for (const member of tree) for (const [pid, parent] of processes) if (pid && parent === member) tree.add(pid)
  for (const pid of tree) {
    try {
      process.kill(pid, 'SIGKILL')
    } catch {
      // It has ended meanwhile.
    }
  }
}
