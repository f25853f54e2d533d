"""Steps that move data about, and dense work that must stay in place."""

from fuzz.arithmetic import Arithmetic
from gpsimd_compiler.dtypes import DType


class Movement(Arithmetic):
    def _window(self, name, width):
        """Some place in a tensor for this iteration's rows, which another's may overlap."""
        step, first = self.pick([1, 1, 1, 2]), self.pick([0, 0, 1, self.lanes])
        top = self.pick(["{top}"] * 5 + ["{top} + 1", "{i}", "0", f"{self.rows} - {{top}}"])
        pattern = f"[[{width}, {{n}}], [{step}, {self.lanes}]]"
        return f"{name}.ap({pattern}, ({top}) * {width} + {first})"

    def in_place(self):
        """Loads parts of one tensor, and stores results into it, as later iterations may see."""
        dtype, width = self.pick(["int32"] * 4 + ["uint16", "int8"]), 3 * self.lanes
        name = self.parameter(self.values(dtype, (self.rows + self.height, width), (0, 100)))
        for _ in range(self.pick([1, 1, 2])):
            self.emit("dma_copy", self.destination(self.lanes, dtype), self._window(name, width))
            source = self.operand(self.lanes, [dtype])[0]
            result = self.destination(self.lanes, dtype)
            self.emit("tensor_scalar", result, source, "nl.bitwise_xor", self.pick([5, "{i}"]))
            if self.chance(0.8):
                self.emit("dma_copy", self._window(name, width), result)

    def at_run_time(self):
        """Writes or reads some columns of a tile at an offset that is an argument."""
        lanes, spare = self.lanes, self.pick([1, 3])
        width, bounds = lanes + spare, self.pick([(0, 4095), (0, 2**31 - 1), (-100, 100)])
        whole = self.loaded(self.values("int32", (self.rows, width), bounds))
        if self.chance(0.5):
            whole = self.apply(whole, "bitwise_xor", 5)
        narrow = self.loaded(self.values("int32", (self.rows, lanes), (0, 7)))
        offset, column = self.name("o"), self.parameter(self.values("int32", (1, 1), (0, spare)))
        self.ranges[column] = (0, spare + self.chance(0.1))
        self.preamble.append(f"{offset} = nl.load({column})")
        moving = f"{self.view(whole, [(1, lanes)])[:-1]}, scalar_offset={offset}, indirect_dim=1)"
        match self.random.randrange(6):
            case 0:
                self.emit("tensor_copy", moving, self.view(narrow))
            case 1:
                self.emit("memset", moving, 3)
            case 2:
                self.emit("iota", moving, [[1, lanes]])
            case 3:
                self.emit("tensor_scalar", moving, self.view(narrow), "nl.add", 1)
            case 4:
                self.emit("tensor_copy", self.view(narrow), moving)
                whole = narrow
            case _:
                self.emit("tensor_tensor", self.view(narrow), self.view(narrow), moving, "nl.add")
                whole = narrow
        masked = self.apply(whole, "bitwise_and", self.pick([7, 15, 255]))
        self.tiles.append(self.apply(masked, "bitwise_xor", self.pick([whole, 1])))

    def across_partitions(self):
        """Moves a tile up by one partition."""
        source = self.recent(self.tiles)
        if self.height > 1 and self.rows % self.height != 1:
            tile, below = self.apply(source, "multiply", 0), "{n} - 1"
            moved = self.view(source, offset=source.width, rows=below)
            self.emit("dma_copy", self.view(tile, rows=below), moved)
            self.tiles.append(tile)

    def dense(self):
        """Float work, some of which mixes the partitions, and a way back to integers."""
        source, kind = self.recent(self.tiles), self.random.randrange(3)
        dtype = self.pick(["bfloat16", "float16", "float32"])
        if source.width > 64:
            return
        data, result = self.cast(source, dtype), self.allocate("float32", source.width)
        if kind == 0 and data.start == 0:
            shape = (self.height, self.height)
            weights = self.parameter(self.values(dtype, shape, (-1, 1)))
            tile, sums = self.name("w") + "_{i}", self.name("p") + "_{i}"
            self.body.append(f"{tile} = nl.load({weights}[:{{n}}, :{{n}}])")
            self.body.append(f"{sums} = nl.ndarray(({{n}}, {source.width}), nl.float32, nl.psum)")
            self.emit("nc_matmul", sums, tile, self.view(data))
            self.emit("tensor_copy", self.view(result), sums)
        else:
            function = self.pick(["sigmoid", "tanh", "square"])
            self.emit("activation", self.view(result), f"nl.{function}", self.view(data))
        self.tiles.append(self.apply(result, "multiply", 100, self.pick(["int32", "int16"])))

    def packed(self):
        """Moves bits as a type that has no arithmetic."""
        source = self.recent(self.tiles)
        alike = [each for each in DType if each.size == DType(source.dtype).size]
        dtype, tile = self.pick(alike).value, self.allocate(source.dtype, source.width)
        self.emit("dma_copy", self.view(tile, dtype=dtype), self.view(source, dtype=dtype))
        self.tiles.append(tile)
