// A file next to each lock names its owner. If the owner's process has died, the lock is freed at once, without waiting
// for its heartbeat to go stale.

import { randomBytes } from 'node:crypto'
import { readdirSync, readlinkSync, rmdirSync, unlinkSync } from 'node:fs'
import { hostname } from 'node:os'
import { basename, dirname } from 'node:path'
import { codeOf } from '../errors.ts'
import { shortHash } from '../json.ts'

/** Identifies the host and PID namespace, since a process ID means nothing on another host or in another container. */
function describePlace(): string {
  try {
    return shortHash([hostname(), readlinkSync('/proc/self/ns/pid')])
  } catch {
    return shortHash([hostname()])
  }
}

export const makeOwner = (): string => `${describePlace()}-${process.pid}-${randomBytes(4).toString('hex')}`

export const ownerFile = (path: string, owner: string): string => `${path}.${owner}`

/** Removes the owner's file first. Only one caller can succeed at that, so only one removes the lock. */
export function freeLock(path: string, owner: string): void {
  try {
    unlinkSync(ownerFile(path, owner))
    rmdirSync(`${path}.lock`)
  } catch {
    // This owner did not have the lock.
  }
}

function isDead(pid: number): boolean {
  try {
    return !process.kill(pid, 0)
  } catch (error) {
    return codeOf(error) === 'ESRCH'
  }
}

export function freeIfOwnerDied(path: string): void {
  const prefix = `${basename(path)}.`
  const owners = readdirSync(dirname(path)).flatMap((name) =>
    name.startsWith(prefix) ? name.slice(prefix.length) : [],
  )
  for (const owner of owners) {
    const [place, pid] = owner.split('-')
    if (pid && place === describePlace() && isDead(Number(pid))) freeLock(path, owner)
  }
}
