// A program that runs one command, and kills it and its descendants when stdin closes. Stdin closes however the parent
// ends, even by SIGKILL. A daemon that has left the command's process tree is not found.

import { spawn, spawnSync } from 'node:child_process'
import { listNumbers, readProcess } from '../support/proc.ts'
import { REPOSITORY_VARIABLES } from './git.ts'
import type { SupervisedCommand } from './supervised.ts'

/** How long the base's test hooks may run after the parent has died. */
const GRACE_MS = 2000

/** Variables that belong to the parent's test runner, npm script or CI job. */
const PARENT_VARIABLES =
  /^(VITEST|JEST_WORKER_ID$|INFERENCE_BUDGET_(SPOOL|UPDATE)$|GITHUB_(STEP_SUMMARY|OUTPUT|ENV)$|FORCE_COLOR$|INIT_CWD$|npm_(package_|lifecycle_|config_(local_prefix|workspace)))/

/** Pairs of a process ID and its parent's. A slim container has /proc but no `ps`, and macOS has `ps` but no /proc. */
function listProcesses(): number[][] {
  if (process.platform === 'linux')
    return listNumbers('/proc').map((pid) => [pid, readProcess('/proc', pid)?.parent ?? 0])
  const listed = spawnSync('ps', ['-A', '-o', 'pid=', '-o', 'ppid='], { encoding: 'utf8' }).stdout ?? ''
  return listed.split('\n').map((line) => line.trim().split(/\s+/).map(Number))
}

function killTree(root: number): void {
  if (process.platform === 'win32') return void spawnSync('taskkill', ['/pid', String(root), '/t', '/f'])
  const processes = listProcesses()
  const tree = new Set([root])
  for (const member of tree) for (const [pid, parent] of processes) if (pid && parent === member) tree.add(pid)
  for (const pid of tree) {
    try {
      process.kill(pid, 'SIGKILL')
    } catch {
      // It has already exited.
    }
  }
}

const { command, args, cwd, variables }: SupervisedCommand = JSON.parse(process.argv[2] ?? '')
const inherited = Object.entries({ ...process.env, ...variables }).filter(
  ([name]) => !PARENT_VARIABLES.test(name) && !REPOSITORY_VARIABLES.test(name),
)
const child = spawn(command, args ?? [], {
  cwd,
  env: { ...Object.fromEntries(inherited), PWD: cwd, NO_COLOR: '1' },
  shell: !args,
  stdio: ['ignore', 'inherit', 'inherit'],
})

function end(code: number): never {
  if (child.pid && child.exitCode === null && child.signalCode === null) killTree(child.pid)
  process.exit(code)
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => end(1))
child.on('exit', (code) => end(code ?? 1))
child.on('error', ({ message }) => {
  process.stderr.write(message)
  end(1)
})
process.stdin.on('data', () => end(1)).on('close', () => setTimeout(end, args ? GRACE_MS : 0, 1))
