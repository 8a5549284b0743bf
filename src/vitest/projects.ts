// A global set-up file. Vitest does not apply a root config's plugins to its `projects`, but it does run this file.

import type { TestProject } from 'vitest/node'
import { rootPlugin } from './configure.ts'

export default ({ vitest }: TestProject): void => rootPlugin().configure?.(vitest)
