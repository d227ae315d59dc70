// What only some browsers have, and TypeScript therefore leaves out.

interface Navigator {
  connection?: { saveData: boolean };
}
