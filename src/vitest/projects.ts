// A global set-up file. Vitest calls no hook of a root config's plugins for its `projects`, but it does run this.

import type { TestProject } from 'vitest/node'
import { rootPlugin } from './configure.ts'

export default ({ vitest }: TestProject): void => rootPlugin().configure?.(vitest)
