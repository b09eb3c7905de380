<?xml version="1.0"?>
<!-- SimGrid insists on this line, and fetches nothing. -->
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-1" speed="1Gf" bw="1GBps" lat="10us"/>
</platform>
