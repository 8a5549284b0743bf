import { spawn } from 'node:child_process'

const SPELLS = `process.stdin.resume().on('end', process.exit)
  const spell = () => { for (const end = Date.now() + Math.random() * 3000; Date.now() < end; ); setTimeout(spell, Math.random() * 1500) }
  spell()`

/** A process that is busy and idle in spells of up to 3 s, as a neighbour's job is. It ends with its parent. */
export const startNeighbour = () => spawn(process.execPath, ['-e', SPELLS])
