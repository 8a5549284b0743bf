// A program that removes the copies of secrets from a checkout if the comparison's process is killed. Its stdin closes
// when that process dies. After a normal end, that process stops it.

import { basename, dirname } from 'node:path'
import { Locks } from '../support/locks/locks.ts'
import { Overlay } from './overlay.ts'

const [, , slot = ''] = process.argv

process.stdin.resume().on('close', async () => {
  const overlay = new Overlay(slot)
  if (!overlay.isInPlace) return
  const locks = new Locks(dirname(slot))
  await locks.hold(basename(slot))
  overlay.remove()
  await locks.release()
})
